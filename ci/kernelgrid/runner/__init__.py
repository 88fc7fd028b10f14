"""What runs inside an environment. It needs only the standard library, pytest and xdist.

supervisor              takes slots, reads journals, enforces deadlines, resumes suites
  fork server           has a slot's variables set, and `preload` imported
    keeper              outlives its child, ends what that leaves, and journals its exit
      pytest            journals each test through the plugin; or a command
        launcher        one per xdist worker; becomes its keeper, unless the next line applies
          worker
      workers' server   with `preload`, or on one device: forks a keeper and a worker for each
"""

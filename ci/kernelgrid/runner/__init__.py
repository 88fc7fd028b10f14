"""What runs inside an environment. It needs only the standard library, pytest and xdist.

supervisor              takes slots, reads journals, enforces deadlines, resumes suites
  fork server           has a slot's variables set, and `preload` imported
    keeper              outlives its child, ends what that leaves, and journals its exit
      pytest            journals each test through the plugin; or a command
        launcher        one per xdist worker; becomes its keeper, unless there is a nursery
          worker
      nursery           with `preload`: forks a keeper and a worker for each launcher
"""


def entry(module: str) -> list[str]:
    """Python's arguments to run a module of this package.

    Unlike -m, they put the project root last on the path, where it cannot stand in for an
    installed package that the column names.
    """
    code = (
        "import os, sys; sys.path[:] = [*filter(None, sys.path), os.getcwd()]; import runpy; "
        f"runpy.run_module('{__name__}.{module}', run_name='__main__')"
    )
    return ["-c", code]

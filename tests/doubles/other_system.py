"""Runs a module as if on macOS or Windows: `python other_system.py darwin|win32 MODULE ARGS`.

It takes away what that system's Python lacks. Paths and the file system stay those of Linux.
"""

import ctypes
import importlib
import os
import runpy
import select
import signal
import sys
import warnings

LINUX_ONLY = {
    os: ["sched_getaffinity", "waitid", "pidfd_open", "memfd_create", "O_PATH", "O_TMPFILE"],
    signal: ["SIGRTMIN", "SIGRTMAX", "pidfd_send_signal"],
    select: ["epoll"],
}
UNIX_ONLY = {
    os: [
        *("fork", "killpg", "getpgid", "setsid", "getuid", "geteuid", "getgid", "uname", "fchmod"),
        *("pread", "pwrite", "WNOHANG", "O_NONBLOCK", "O_CLOEXEC", "O_NOFOLLOW", "O_DIRECTORY"),
    ],
    signal: ["SIGHUP", "SIGKILL", "SIGCHLD", "SIGPIPE", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGQUIT"],
    select: ["poll"],
}
UNIX_MODULES = ["fcntl", "resource", "pwd", "grp", "termios", "tty", "pty"]
# These would look for the real system's own libraries, so they must see the truth.
LIBRARIES = [
    *("asyncio", "subprocess", "shutil", "tempfile", "uuid", "zoneinfo", "ssl", "urllib.request"),
    *("multiprocessing", "pydantic.main", "rich.console", "bs4", "nox.__main__"),
]


def refuse_own_process(name, *args, **keywords):
    raise TypeError("Windows has no library called None")


system, module, *arguments = sys.argv[1:]
for library in LIBRARIES:
    importlib.import_module(library)
for lacking in [LINUX_ONLY, UNIX_ONLY] if system == "win32" else [LINUX_ONLY]:
    for owner, names in lacking.items():
        for name in names:
            vars(owner).pop(name, None)
if system == "win32":
    sys.modules.update(dict.fromkeys(UNIX_MODULES))
    ctypes.CDLL = refuse_own_process
    # Its default encoding is not UTF-8. Python warns of a use under -X warn_default_encoding.
    warnings.filterwarnings("ignore", category=EncodingWarning)
    warnings.filterwarnings("error", category=EncodingWarning, module="kernelgrid")
    sys.stdout.reconfigure(encoding="ascii")
sys.platform = system
sys.argv = [module, *arguments]
sys.path[0] = os.getcwd()
sys.modules.pop(f"{module}.__main__", None)
runpy.run_module(module, run_name="__main__")

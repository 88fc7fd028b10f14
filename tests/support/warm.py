"""Runs `kernelgrid` in a fork of a process that has imported it already.

Imports are a third of a short run and most of any other command, and the tests give a thousand.
Each command still has a process, a session, a folder and variables of its own.
"""

import atexit
import functools
import gc
import importlib
import os
import pkgutil
import runpy
import signal
import subprocess
import sys
from multiprocessing.connection import Connection, Pipe

# A Python reads these only as it starts.
_READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_", "TZ")


def can_serve(environ):
    def early(variables):
        return {name: text for name, text in variables.items() if name.startswith(_READ_AT_START)}

    return early(environ) == early(_server()[1])


def kernelgrid(arguments, folder, environ, log, timeout):
    """Returns the exit code. What the command prints goes to the file `log`."""
    connection, _ = _server()
    connection.send(([*map(str, arguments)], folder, environ, log))
    pid, has_ended = connection.recv(), False
    try:
        has_ended = connection.poll(timeout)
    finally:
        if not has_ended:
            os.kill(pid, signal.SIGKILL)
        code = connection.recv()
    assert has_ended, f"no end after {timeout} s:\n{log.read_text()}"
    return code


@functools.cache
def _server():
    ours, theirs = Pipe()
    environ = {name: text for name, text in os.environ.items() if name != "PYTHONPATH"}
    command = [sys.executable, "-P", __file__, str(theirs.fileno())]
    with theirs:
        process = subprocess.Popen(
            command, env=environ, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()]
        )
    atexit.register(process.wait)
    atexit.register(process.kill)
    return ours, environ


def _import_commands():
    for package in ("commands", "storage", "views"):
        path = importlib.import_module(f"kernelgrid.{package}").__path__
        for module in pkgutil.iter_modules(path, f"kernelgrid.{package}."):
            if not module.name.endswith("under_nox"):
                importlib.import_module(module.name)
    gc.freeze()


def _serve(connection):
    """Returns only in a fork, with the request that it is for."""
    while True:
        try:
            request = connection.recv()
        except EOFError:
            sys.exit()
        if not (child := os.fork()):
            connection.close()
            return request
        connection.send(child)
        connection.send(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


def _become_command(arguments, folder, environ, log):
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environ)
    with open(log, "w") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    sys.argv[1:] = arguments
    runpy.run_module("kernelgrid", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    _import_commands()
    _become_command(*_serve(Connection(int(sys.argv[1]))))

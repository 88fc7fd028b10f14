"""All that it takes to live inside Nox's process, and that Nox offers no interface for.

Tested with Nox 2026.10.20, which is also the oldest that pyproject.toml allows.
"""

from __future__ import annotations

import atexit
import os
import signal
import sys
import threading
import time
from collections.abc import Callable

import nox

from kernelgrid.base.errors import Error, Exit
from kernelgrid.running.request import new_run_id

_RUN_VARIABLE = "KERNELGRID_RUN"


def is_install_only(session: nox.Session) -> bool:
    return bool(session._runner.global_config.install_only)


def begin_run(at_the_end: Callable[[str], None]) -> str:
    """The id that all sessions of this call of Nox share. `at_the_end` gets it, once."""
    run, _, owner = os.environ.get(_RUN_VARIABLE, "").partition(":")
    if owner == str(os.getppid()):  # this is a child of `nox -j`
        threading.Thread(target=_end_with, args=[os.getppid()], daemon=True).start()
        return run
    run = new_run_id()
    os.environ[_RUN_VARIABLE] = f"{run}:{os.getpid()}"
    # Nox ends its -j children on Ctrl-C, but not on SIGTERM, nor on SIGINT as a background job.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    # A session would not do: Nox aborts it when one that it requires fails.
    atexit.register(_finish, at_the_end, run)
    return run


def _end_with(owner: int) -> None:
    while os.getppid() == owner:
        time.sleep(0.2)
    os.kill(os.getpid(), signal.SIGTERM)


def _finish(at_the_end: Callable[[str], None], run: str) -> None:
    try:
        at_the_end(run)
    except Error as error:
        print(f"kernelgrid: {error}", file=sys.stderr, flush=True)
        os._exit(Exit.FAILED)  # the only way to change the exit code this late

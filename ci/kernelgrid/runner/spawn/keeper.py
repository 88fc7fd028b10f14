"""A keeper is the parent of one process under test, and survives whatever that does.

It journals how the process ended and what it last wrote, and ends all that it leaves behind.
"""

from __future__ import annotations

import contextlib
import os
import select
import signal
import socket
import sys
import time
from collections.abc import Callable, Sequence
from typing import NoReturn

from kernelgrid.base import processes
from kernelgrid.base.errors import WriteError
from kernelgrid.base.logs import read_ends
from kernelgrid.base.syscalls import real
from kernelgrid.hardware import VENDORS
from kernelgrid.hardware.device_files import Lookout
from kernelgrid.protocol.events import Exited
from kernelgrid.protocol.journal import Journal
from kernelgrid.protocol.plan import Job

_SOCKET_VARIABLE = "KERNELGRID_KEEPER"
_TICK = 0.02
_LONGEST_TICK = 0.1  # a process takes longer than this to start a device


def run_kept(
    main: Callable[[], NoReturn],
    job: Job,
    log: str,
    lifeline: int | None = None,
    locks: Sequence[int] = (),
) -> NoReturn:
    """Run `main` in a new child, whose stderr is `log`. This process becomes its keeper.

    The child is killed when the other end of `lifeline` closes. `locks` stay held until
    the child and all its descendants are gone.
    """
    processes.adopt_orphans()
    log_fd = os.open(log, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
    os.dup2(log_fd, 2)
    os.close(log_fd)
    journal = Journal(job.journal)  # now, since the path dies with the process that gave it
    ours, theirs = socket.socketpair()

    def child() -> NoReturn:
        processes.die_with_parent()
        os.setpgid(0, 0)
        journal.close()
        ours.close()
        for fd in locks if lifeline is None else (lifeline, *locks):
            os.close(fd)
        theirs.set_inheritable(True)
        os.environ[_SOCKET_VARIABLE] = str(theirs.detach())
        main()

    pid = processes.fork_child(child)
    theirs.close()
    for fd in (0, 1):  # xdist takes the end of these pipes for the end of its worker
        os.dup2(2, fd)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: processes.kill(pid))
    code, captures = _wait(pid, ours, lifeline, _lookout(job, log, pid), _tick(job))
    processes.kill(-pid)
    while processes.kill_children():
        time.sleep(_TICK)
    stdout, stderr = [read_ends(fd) for fd in captures] or ["", ""]
    with contextlib.suppress(WriteError):  # the supervisor's next write reports it
        journal.add(Exited(pid, code, log, stdout, stderr))
    os._exit(0)


def _lookout(job: Job, log: str, pid: int) -> Lookout | None:
    if job.suite and job.plan.vendor:
        return Lookout(VENDORS[job.plan.vendor].DEVICE_FILES, log, pid)
    return None


def _tick(job: Job) -> float:
    """Each look reads /proc, so the keepers of many workers would keep a core busy."""
    sharers = len(job.slots) / job.held if job.shares_devices else 1
    return min(_TICK * sharers, _LONGEST_TICK)


def _wait(
    pid: int, child: socket.socket, lifeline: int | None, lookout: Lookout | None, tick: float
) -> tuple[int, list[int]]:
    """The child's exit code, and the capture files that it last told of."""
    watched = [child.fileno()] + ([] if lifeline is None else [lifeline])
    captures: list[int] = []
    while True:
        if lookout:
            lookout.look()
        ready = select.select(watched, [], [], tick if child.fileno() in watched else 0.002)[0]
        if lifeline in ready:
            processes.kill(pid)
            watched.remove(lifeline)
        if child.fileno() in ready:
            message, fds, _, _ = socket.recv_fds(child, 1, 2)
            if message:
                for fd in captures:
                    os.close(fd)
                captures = fds
                continue
            watched.remove(child.fileno())
        ended, status = os.waitpid(-1, os.WNOHANG)
        if ended == pid:
            return os.waitstatus_to_exitcode(status), captures


class Captures:
    """The child's side: shows the keeper the files in which pytest captures output.

    They have no name, and hold what a driver wrote just before it aborted.
    """

    def __init__(self) -> None:
        self._keeper = socket.socket(fileno=int(os.environ.pop(_SOCKET_VARIABLE)))
        self._keeper.set_inheritable(False)
        self._shown = os.fstat(2).st_ino

    def show(self) -> None:
        with contextlib.suppress(OSError):  # a test may have closed anything
            current = real.fstat(2).st_ino
            if current != self._shown:
                socket.send_fds(self._keeper, [b"."], [1, 2])
                self._shown = current

    def close(self) -> None:
        self._keeper.close()


def become(command: Sequence[str], environ: dict[str, str]) -> NoReturn:
    """Replace the keeper's child with another program."""
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # which Python ignores, and others do not
        signal.signal(number, signal.SIG_DFL)
    program = sys.executable if command[0] in ("python", "python3") else command[0]
    try:
        os.execvpe(program, [program, *command[1:]], environ)
    except OSError as error:
        print(f"cannot start {command[0]}: {error.strerror}", file=sys.stderr, flush=True)
        os._exit(127)

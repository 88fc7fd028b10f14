"""The supervisor's side of starting a process: fork servers, and a handle on each job."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import select
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kernelgrid.base.files import writing
from kernelgrid.base.logs import read_log
from kernelgrid.protocol.entry import entry
from kernelgrid.protocol.plan import Job, Plan, Variables, environ_with

_TICK = 0.05
_KILL_PATIENCE = 10


@dataclass(frozen=True)
class Slot:
    """Some devices or cores, held by file locks. `per-device` lets workers share them."""

    variables: Variables
    locks: list[int]


class Cancelled(Exception):
    """The run was interrupted."""


@dataclass
class _Server:
    process: subprocess.Popen[bytes]
    requests: socket.socket
    log: Path


class Process:
    """A job under its keeper."""

    def __init__(self, lifeline: socket.socket, server: _Server, cancel: threading.Event) -> None:
        self._lifeline = lifeline
        self._server = server
        self._cancel = cancel

    def has_ended(self, patience: float = _TICK) -> bool:
        """Whether the process and all its descendants are gone. Waits a moment for that."""
        ended = self._wait(patience)
        if self._cancel.is_set():
            raise Cancelled
        return ended

    def kill(self) -> bool:
        """False if it lives on, as a process that is stuck in a driver can."""
        with contextlib.suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)
        return self._wait(_KILL_PATIENCE)

    def server_output(self) -> str:
        """The only witness of a job that never started."""
        return read_log(str(self._server.log))

    def _wait(self, seconds: float) -> bool:
        poll = select.poll()
        poll.register(self._lifeline, select.POLLIN)
        return bool(poll.poll(seconds * 1000))


class Spawner:
    """Starts jobs, each by way of a fork server."""

    def __init__(self, plan: Plan, scratch: Path, cancel: threading.Event) -> None:
        self._plan = plan
        self._scratch = scratch
        self._cancel = cancel
        self._numbers = itertools.count()
        self._servers: dict[str, _Server] = {}
        self._lock = threading.Lock()

    def new_log(self) -> str:
        path = self._scratch / f"{next(self._numbers)}.log"
        with writing(path):
            path.touch()
        return str(path)

    def pause(self, seconds: float = _TICK) -> None:
        if self._cancel.wait(seconds):
            raise Cancelled

    @contextlib.contextmanager
    def start(self, job: Job, slots: list[Slot]) -> Iterator[Process]:
        self.pause(0)
        path = Path(job.log).with_suffix(".json")
        with writing(path):
            job.save(path)
        ours, theirs = socket.socketpair()
        ours.sendall(os.fsencode(path))
        locks = [fd for slot in slots for fd in slot.locks] if self._plan.vendor else []
        with self._lock, theirs:
            server = self._server(slots[0].variables)
            with contextlib.suppress(OSError):  # it has died, which the handle will show
                socket.send_fds(server.requests, [b"."], [theirs.fileno(), *locks])
        process = Process(ours, server, self._cancel)
        try:
            yield process
        finally:
            if self._cancel.is_set():
                server.process.kill()  # it may be deep in an import, with the request unread
            process.kill()
            ours.close()

    def _server(self, variables: Variables) -> _Server:
        """One per set of variables, since a preloaded module may read them as it is imported."""
        key = json.dumps(variables)
        if key not in self._servers or self._servers[key].process.poll() is not None:
            ours, theirs = socket.socketpair()
            log = Path(self.new_log())
            arguments = [
                str(theirs.fileno()),
                f"{self._plan.write_bytecode:d}",
                *self._plan.preload,
            ]
            with theirs, log.open("ab") as output:
                process = subprocess.Popen(
                    [sys.executable, *entry("spawn.forkserver"), *arguments],
                    env=environ_with(variables),
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    pass_fds=[theirs.fileno()],
                )
            self._servers[key] = _Server(process, ours, log)
        return self._servers[key]

    def close(self) -> None:
        for server in self._servers.values():
            server.process.kill()
            server.requests.close()

"""Stands in for `python` when xdist starts a worker: `launcher SLOT SERVER PYTHON_ARGS...`.

So the worker has its device before Python imports anything, and a keeper of its own. SERVER is
the socket of the workers' fork server, or NO_SERVER.

xdist starts one worker after another, so this imports next to nothing unless it has to.
"""

from __future__ import annotations

import json
import os
import socket
import sys

WORKER_VARIABLE = "KERNELGRID_WORKER"
NO_SERVER = "-"


def main(slot: int, server: str, arguments: list[str]) -> None:
    is_plain = arguments[:-1] == ["-u", "-c"]  # any other option takes a new interpreter
    if server == NO_SERVER or not is_plain or not _hand_over_pipes(server, slot, arguments[-1]):
        _start_afresh(slot, arguments)


def _hand_over_pipes(address: str, slot: int, code: str) -> bool:
    """Returns when the worker has ended, or False if there is no server."""
    with socket.socket(socket.AF_UNIX) as server:
        try:
            server.connect(address)
        except OSError:
            return False
        socket.send_fds(server, [b"."], [0, 1])
        server.sendall(json.dumps([slot, code, dict(os.environ)]).encode() + b"\n")
        for fd in (0, 1):  # xdist takes the end of these pipes for the end of its worker
            os.dup2(2, fd)
        server.recv(1)
    return True


def _start_afresh(slot: int, arguments: list[str]) -> None:
    from kernelgrid.protocol.plan import JOB_VARIABLE, Job, environ_with
    from kernelgrid.runner.spawn import keeper

    job = Job.load(os.environ[JOB_VARIABLE])
    variables = {**job.worker_variables(slot), WORKER_VARIABLE: str(slot)}
    keeper.run_kept(
        lambda: keeper.become(["python", *arguments], environ_with(variables)),
        job,
        job.worker_log(slot),
    )


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2], sys.argv[3:])

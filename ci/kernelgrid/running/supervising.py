"""Nox's side of the supervisor: starts it, follows its journals, and reads files for it."""

from __future__ import annotations

import contextlib
import os
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from kernelgrid.base.errors import Error
from kernelgrid.base.text import MESSAGE_CAP, clip, last_lines, printable
from kernelgrid.environments.environment import Environment, secrets_of
from kernelgrid.junit.parse import NotJUnit
from kernelgrid.model.results import Result, each_result
from kernelgrid.model.test_ids import WHOLE_SUITE, UniqueIds
from kernelgrid.model.words import Status
from kernelgrid.protocol.events import FilesRead, FilesWritten, Finished
from kernelgrid.protocol.journal import Journal
from kernelgrid.protocol.plan import Plan
from kernelgrid.running.listener import Listener
from kernelgrid.storage.journal_folder import OpenJournals
from kernelgrid.storage.junit_reader import read_file

_TICK = 0.02


def supervise(
    plan: Plan,
    environment: Environment,
    variables: Mapping[str, str],
    journals: OpenJournals,
    listener: Listener,
) -> None:
    """Return when the suites have ended. On an exception, the supervisor ends all its processes."""
    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        environment.spawn("supervisor.main", log, variables) as supervisor,
    ):
        assert supervisor.stdin
        with contextlib.suppress(BrokenPipeError):  # its log says why
            print(plan.dumps(), file=supervisor.stdin, flush=True)
        has_ended = False
        while not has_ended:
            has_ended = _has_ended(supervisor.pid)
            for name, event in journals.follow():
                if isinstance(event, FilesWritten):
                    _journal_files(event, environment.root, journals.journals[name])
                listener.hear(event, journals.ledger.suites.get(name))
            listener.tick()
        if supervisor.wait():
            log.seek(0)
            complaint = clip(last_lines(log.read(), 10), MESSAGE_CAP, secrets_of(environment.env))
            raise Error(f"the runner stopped: {complaint or f'exit code {supervisor.returncode}'}")


def _has_ended(pid: int) -> bool:
    """Wait a moment for it to end. Not by `Popen.wait`, whose lock a signal can leave held."""
    for _ in range(5):
        if os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            return True
        time.sleep(_TICK)
    return False


def _journal_files(event: FilesWritten, root: Path, journal: Journal) -> None:
    unique = UniqueIds()
    for path in event.paths:
        for test, result in results_in(root, Path(path)):
            name = unique(printable(journal.redactor.mask_foreign_name(test)))
            journal.add(Finished(name, result.outcome, event.round, earlier=result.attempts[:-1]))
    journal.add(FilesRead())


def results_in(root: Path, path: Path) -> Iterator[tuple[str, Result]]:
    """From a file that a command wrote. A fault of the file as a whole takes the file's name."""
    try:
        records = read_file(root / path, "")
    except NotJUnit as why:
        yield path.name, Result(Status.ERROR, f"{path} is not JUnit XML: {why}")
        return
    for record in records:
        for _, test, result in each_result(record.suites):
            yield (path.name if test == WHOLE_SUITE else test), result

"""reports/ENV/.journal/: the journals of a run that is going, or was killed."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from kernelgrid.base.errors import Error
from kernelgrid.base.files import writing
from kernelgrid.base.redact import Redactor
from kernelgrid.protocol.events import FORMAT, Event, Opened
from kernelgrid.protocol.journal import ENVIRONMENT, Journal, decode, entries
from kernelgrid.protocol.ledger import RunLedger
from kernelgrid.storage import first_journal

FOLDER_NAME = ".journal"  # a shard's has its suffix
_ANY_FOLDER = re.compile(rf"{re.escape(FOLDER_NAME)}(@\d+-of-\d+)?")


class OpenJournals:
    """The journals of this process's run. They stay readable even if a test deletes the folder."""

    def __init__(self, folder: Path, opened: Opened, redactor: Redactor) -> None:
        self._opened = opened
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            for name in _names(opened):
                _path(folder, name).unlink(missing_ok=True)
        self.journals = {name: Journal(_path(folder, name), redactor) for name in _names(opened)}
        self.ledger = RunLedger(opened)
        self.add(opened)

    def add(self, event: Event) -> None:
        """Journal something about the environment as a whole."""
        self.journals[ENVIRONMENT].add(event)

    def follow(self) -> Iterator[tuple[str, Event]]:
        """New events, each with its journal's name, once the ledger has taken it in."""
        for name, journal in self.journals.items():
            for event in journal.new_events():
                self.ledger.add(name, event)
                yield name, event

    def close(self) -> RunLedger:
        if not self.ledger.is_done:
            # A signal may have come between reading some events and taking them in.
            self.ledger = RunLedger(self._opened)
            for journal in self.journals.values():
                journal.rewind()
        for _ in self.follow():
            pass
        for journal in self.journals.values():
            journal.close()
        return self.ledger


def among(paths: Iterable[Path]) -> list[Path]:
    """Those that have the name of a folder of journals. A copy that someone has made has not."""
    return sorted(path for path in paths if _ANY_FOLDER.fullmatch(path.name))


def read(folder: Path) -> RunLedger | None:
    """What a run has left in `folder`; None, if it holds no journal of ours. Writes nothing."""
    lines = _entries(folder, ENVIRONMENT)
    first = lines[0] if lines else {}
    if first.get("event") == Opened.__name__ and first.get("format") != FORMAT:
        raise Error(f"{folder} has format {first.get('format')}, which needs a newer kernelgrid")
    try:
        if first.get("event") == Opened.__name__:
            return _replay(folder, lambda lines: map(decode, lines))
        return _replay(folder, first_journal.events_of) if first_journal.is_heading(first) else None
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise Error(f"{folder} is damaged ({error!r}). Delete it to go on.") from None


def _replay(
    folder: Path, events_of: Callable[[list[dict[str, Any]]], Iterable[Event]]
) -> RunLedger:
    opened, *events = events_of(_entries(folder, ENVIRONMENT))
    assert isinstance(opened, Opened)
    ledger = RunLedger(opened)
    for event in events:
        ledger.add(ENVIRONMENT, event)
    for suite in ledger.suites:
        for event in events_of(_entries(folder, suite)):
            ledger.add(suite, event)
    return ledger


def remove(folder: Path, opened: Opened) -> None:
    """Delete one run's journals, and nothing else."""
    with writing(folder):
        for name in _names(opened):  # the environment's first, since that alone marks a run
            _path(folder, name).unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        folder.rmdir()


def _names(opened: Opened) -> list[str]:
    return [ENVIRONMENT, *opened.planned]


def _path(folder: Path, name: str) -> Path:
    return folder / f"{Path(name).name}.jsonl"


def _entries(folder: Path, name: str) -> list[dict[str, Any]]:
    path = _path(folder, name)
    try:
        data = path.read_bytes() if path.is_file() else b""
    except OSError:
        return []
    return [entry for entry in entries(data) if isinstance(entry, dict)]

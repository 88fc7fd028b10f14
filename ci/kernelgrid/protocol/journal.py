"""The journal: a file of JSON lines per suite, and the only source of truth about a run.

Any number of processes append to it, each event in one write, as it happens.

    started     the supervisor has slots for the suite
    waiting     it has none, since another run holds them
    column      facts about the environment, as fields of a Column
    options     pytest's settings that outlast a process
    busy        a process begins a step that has a deadline, or ("") none
    collected   the tests that a process will run, and those that it leaves out
    result      a test's verdict
    stopped     the user's tests or options ended the suite early
    retired     a process leaves on purpose, since its device is dead
    exited      a keeper's account of how its child ended
    done        the supervisor is finished with the suite
"""

from __future__ import annotations

import contextlib
import dataclasses
import errno
import os
from collections.abc import Iterator
from json import dumps, loads
from pathlib import Path
from typing import Any

from kernelgrid.base.errors import WriteError
from kernelgrid.base.files import writing
from kernelgrid.base.syscalls import real
from kernelgrid.model.results import WHOLE_SUITE, Result

Event = dict[str, Any]

_RESULT_FIELDS = [field.name for field in dataclasses.fields(Result)]

ENVIRONMENT = "_environment"  # the journal of what belongs to no suite; none can have this name


def journal_path(folder: str | Path, suite: str) -> Path:
    return Path(folder, f"{suite}.jsonl")


class Journal:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        with writing(self.path):
            self._fd = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o666)
        self._offset = 0

    def add(self, event: str, **fields: object) -> None:
        # The first newline keeps a torn line from spoiling this one.
        line = f"\n{dumps({'event': event, **fields})}\n".encode()
        try:
            if real.write(self._fd, line) < len(line):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        except OSError as error:
            raise WriteError(self.path, error) from None

    def add_result(self, test: str, result: Result, **fields: object) -> None:
        filled = {name: value for name in _RESULT_FIELDS if (value := getattr(result, name))}
        self.add("result", test=test, result=filled, **fields)

    def new_events(self) -> Iterator[Event]:
        size = os.fstat(self._fd).st_size
        data = os.pread(self._fd, size - self._offset, self._offset)
        whole = data[: data.rfind(b"\n") + 1]
        self._offset += len(whole)
        for line in filter(None, whole.decode(errors="replace").split("\n")):
            with contextlib.suppress(ValueError):  # torn by a full disk or a power cut
                yield loads(line)

    def close(self) -> None:
        os.close(self._fd)


class Ledger:
    """What a suite's journal adds up to."""

    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self.results: dict[str, Result] = {}
        self.collected: dict[str, None] = {}  # an ordered set
        self.deselected: set[str] = set()
        self.column: dict[str, Any] = {}
        self.stopped = ""
        self.maxfail = 0
        self.junitxml = ""
        self.saw_every_file = False
        self.is_pytest = True
        self.done: Event | None = None

    def update(self) -> list[Event]:
        """Take in what was appended since the last call, and return it."""
        events = list(self.journal.new_events())
        for event in events:
            match event["event"]:
                case "result":
                    result, earlier = Result(**event["result"]), self.results.get(event["test"])
                    self.results[event["test"]] = earlier.then(result) if earlier else result
                case "collected" if event["first"]:
                    self.collected = dict.fromkeys(event["tests"])
                    self.deselected = set(event["deselected"])
                    self.saw_every_file = not event["skips_files"]
                case "column":
                    self.column |= event["fields"]
                case "options":
                    self.maxfail = self.maxfail or event["maxfail"]
                    self.junitxml = event["junitxml"]
                case "stopped":
                    self.stopped = self.stopped or event["reason"]
                case "started":
                    self.is_pytest = event["is_pytest"]
                case "done":
                    self.done = event
        return events

    def unfinished(self) -> list[str]:
        return [test for test in self.collected if test not in self.results]

    def final_results(self, interruption: str) -> dict[str, Result]:
        """A result for everything that was to run: `missing`, where there is no other."""
        reason = self.stopped or ("no process reported it" if self.done else interruption)
        missing = Result("missing", f"not run: {reason}")
        results = dict.fromkeys(self.collected, missing) | self.results
        if not self.done and not self.unfinished():
            results.setdefault(WHOLE_SUITE, Result("missing", f"not finished: {interruption}"))
        return results

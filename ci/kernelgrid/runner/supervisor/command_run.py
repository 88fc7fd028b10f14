"""Runs a script or a binary, and judges it by its exit code, its lines or its JUnit files."""

from __future__ import annotations

import contextlib
import glob
import os
import re
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from kernelgrid.base.files import try_lock
from kernelgrid.base.logs import LineReader, read_ends
from kernelgrid.base.processes import describe_exit
from kernelgrid.base.text import MESSAGE_CAP, clip, last_lines, without_ansi
from kernelgrid.hardware import VENDORS
from kernelgrid.hardware.device_files import Sightings, open_sightings
from kernelgrid.hardware.evidence import Observations, evidence_from
from kernelgrid.model.facts import Facts
from kernelgrid.model.results import Attempt
from kernelgrid.model.test_ids import WHOLE_SUITE, UniqueIds
from kernelgrid.model.words import Status
from kernelgrid.protocol import events
from kernelgrid.protocol.plan import Job
from kernelgrid.runner.supervisor.suite_run import SuiteRun

_CTEST_FAILED = 8
_STATUS_WORDS = {
    Status.PASSED: ("pass", "passed", "ok", "success"),
    Status.FAILED: ("fail", "failed", "failure", "not ok"),
    Status.SKIPPED: ("skip", "skipped"),
    Status.UNSUPPORTED: ("unsupported",),
    Status.ERROR: ("error",),
}
_STATUSES = {word: status for status, words in _STATUS_WORDS.items() for word in words}
# Of a longer line, `cases` sees both ends. Most patterns take time by the square of its length.
_LONGEST_CASE = 4_000


class CommandRun(SuiteRun):
    def run_all(self) -> None:
        self._rows: dict[str, Attempt] = {}
        self._unique = UniqueIds()
        self._ends_in_traceback = False
        self._fail_line: str | None = None
        with self._turn_at_junit_files():
            self._run_command()

    def repeat(self) -> None:
        self.run_all()

    def retry(self, failures: list[str]) -> None:
        self.run_all()

    @contextlib.contextmanager
    def _turn_at_junit_files(self) -> Iterator[None]:
        """Two suites that write the same files at once would read each other's results."""
        lock = None
        while self.suite.junit and (lock := try_lock(Path(self.plan.locks, "junit"))) is None:
            self.spawner.pause()
        try:
            yield
        finally:
            if lock is not None:
                os.close(lock)

    def _run_command(self) -> None:
        job, stale_files = self.new_job(), self._junit_files()
        start = self._last_row = time.monotonic()
        with open(job.log, "rb") as log, self.spawner.start(job, self.slots) as process:
            lines = LineReader(log.fileno())
            is_late = False
            while not is_late and not process.has_ended():
                self._read_output(lines, finished=False)
                is_late = time.monotonic() - self._last_row > self.suite.timeout
            is_late = is_late and not process.has_ended()
            seconds = time.monotonic() - start  # without the time that it takes to kill
            is_dead = process.kill()
            self._read_output(lines, finished=True)
            output = read_ends(log.fileno()) or process.server_output()
        codes = [event.code for event in self.new_events() if isinstance(event, events.Exited)]
        self._read_junit_files(stale_files)

        verdict = self._verdict(codes[-1] if codes else None, is_late, output)
        has_rows = self.suite.cases or self.suite.junit
        if verdict.status.is_bad or not has_rows or WHOLE_SUITE in self.ledger.tries:
            self.add_attempt(WHOLE_SUITE, replace(verdict, output=output, seconds=seconds))
        if self.plan.needs_proof:
            self.journal.add(events.Observed(self._evidence(job), self.round))
        self.keep_output(output)
        if not is_dead:
            self.report_unkillable()

    def _evidence(self, job: Job) -> Facts:
        """For all rows alike. No finer signal reaches into a command."""
        assert self.plan.vendor
        file = open_sightings(job.log)
        sightings = Sightings.read(file)
        os.close(file)
        stand_ins = (one for one in VENDORS[self.plan.vendor].STAND_INS if one.is_on)
        seen = Observations(
            stand_in=next(stand_ins, None),
            is_confirmed=self.plan.is_confirmed,
            is_open=bool(sightings.own or sightings.descendant),
            may_be_hidden=bool(sightings.unseen) or not self.plan.is_confirmed,
        )
        return evidence_from(seen)

    def _read_output(self, reader: LineReader, *, finished: bool) -> None:
        for piece in reader.pieces(finished=finished):
            rest = self._read_cases(piece) if self.suite.cases else piece
            self._fail_line = self._fail_line or self.find_failure([rest])

    def _read_cases(self, text: str) -> str:
        """Add a row for each line that is a case. Returns the lines that `fail-on` must see."""
        lines = without_ansi(text).splitlines()
        matches = self.matcher.search("cases", self.suite.cases, list(map(_both_ends, lines)))
        rest = []
        for line, match in zip(lines, matches, strict=True):
            if match:
                self._ends_in_traceback = False
            elif line.startswith("Traceback (most recent call last)"):
                self._ends_in_traceback = True
            if not match or not self._add_case(match).status.is_bad:
                rest.append(line)
        return "\n".join(rest)

    def _add_case(self, match: re.Match[str]) -> Attempt:
        word, line = (match["status"] or "").strip(), match.string.strip()
        message = line
        if word.lower() not in _STATUSES:
            message = f"{word!r} is none of {', '.join(_STATUSES)}: {line}"
        now = time.monotonic()
        row = Attempt(
            _STATUSES.get(word.lower(), Status.ERROR), message, seconds=now - self._last_row
        )
        self._last_row = now
        redactor = self.journal.redactor
        name = redactor.mask_foreign_name((match["name"] or "").strip()) or redactor.mask(line)
        test = self._unique(clip(name, MESSAGE_CAP))
        self._rows[test] = row
        self.add_attempt(test, row)
        return row

    def _junit_files(self) -> dict[str, tuple[int, int]]:
        """With a signature each, so that a file from an earlier run is never read."""
        paths = sorted(glob.glob(self.suite.junit, recursive=True)) if self.suite.junit else []
        stats = {path: os.stat(path) for path in paths if os.path.isfile(path)}
        return {path: (stat.st_ino, stat.st_ctime_ns) for path, stat in stats.items()}

    def _read_junit_files(self, stale: dict[str, tuple[int, int]]) -> None:
        """Have Nox's side read the new files, and wait for their results."""
        paths = [path for path, mark in self._junit_files().items() if stale.get(path) != mark]
        if not paths:
            return
        self.journal.add(events.FilesWritten(tuple(paths), self.round))
        while True:
            for event in self.new_events():
                if isinstance(event, events.FilesRead):
                    return
                if isinstance(event, events.Finished):
                    self._rows[event.test] = event.attempt
            self.spawner.pause()

    def _verdict(self, code: int | None, is_late: bool, output: str) -> Attempt:
        """On the command as a whole, beyond what its rows say."""
        last_words = f": {last_lines(output)}" if output.strip() else ""
        ending = describe_exit(code) + last_words
        if is_late:
            return Attempt(Status.TIMEOUT, f"no result within {self.suite.timeout:g} s{last_words}")
        if code is None or code < 0:
            return Attempt(Status.CRASHED, ending)
        bad_rows = {test: row for test, row in self._rows.items() if row.status.is_bad}
        if self._fail_line and not (bad_rows and self.suite.junit):
            return Attempt(Status.FAILED, f"printed: {self._fail_line}")
        if self.suite.cases and not self._rows:
            return Attempt(Status.ERROR, f"no line matches 'cases'; the command {ending}")
        if self.suite.junit and not self._rows:
            return Attempt(Status.ERROR, f"no new file matches 'junit'; the command {ending}")
        if code and not self._explains(bad_rows, code):
            return Attempt(Status.FAILED, ending)
        return Attempt(Status.PASSED)

    def _explains(self, bad_rows: dict[str, Attempt], code: int) -> bool:
        """Known failures account only for the exit that they alone would cause."""
        if any(self.is_new_failure(test, row) for test, row in bad_rows.items()):
            return True
        is_usual = code in (1, len(bad_rows), _CTEST_FAILED)
        return bool(bad_rows) and is_usual and not self._ends_in_traceback


def _both_ends(line: str) -> str:
    if len(line) <= _LONGEST_CASE:
        return line
    half = _LONGEST_CASE // 2
    return f"{line[:half]} ... {line[-half:]}"

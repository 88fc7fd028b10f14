"""Runs a script or a binary, and judges it by its exit code, its lines or its JUnit files."""

from __future__ import annotations

import glob
import os
import re
import time
from pathlib import Path

from kernelgrid.base.files import try_lock
from kernelgrid.base.processes import describe_exit
from kernelgrid.base.text import (
    MESSAGE_CAP,
    LineReader,
    clip,
    find_line,
    last_lines,
    read_clipped,
    without_ansi,
)
from kernelgrid.junit.read import read_foreign
from kernelgrid.model.results import WHOLE_SUITE, Result, UniqueIds
from kernelgrid.runner.supervisor.suite_run import Suite

_CTEST_FAILED = 8
_STATUS_WORDS = {
    "passed": ("pass", "passed", "ok", "success"),
    "failed": ("fail", "failed", "failure", "not ok"),
    "skipped": ("skip", "skipped"),
    "unsupported": ("unsupported",),
    "error": ("error",),
}
_STATUSES = {word: status for status, words in _STATUS_WORDS.items() for word in words}


class CommandSuite(Suite):
    def attempt(self, again: list[str] | None) -> None:
        lock = self._lock_junit_files()
        try:
            self._run_once()
        finally:
            if lock is not None:
                os.close(lock)

    def _lock_junit_files(self) -> int | None:
        """Two suites that write the same files at once would read each other's results."""
        while self.suite.junit:
            if (lock := try_lock(Path(self.plan.locks, "junit"))) is not None:
                return lock
            self.spawner.pause()
        return None

    def _run_once(self) -> None:
        job, stale, start = self.new_job(), self._junit_files(), time.monotonic()
        self._rows: dict[str, Result] = {}
        self._ends_in_traceback = False
        self._unique = UniqueIds()
        self._fail_line: str | None = None
        self._last_row = start
        with open(job.log, "rb") as log, self.spawner.start(job, self.slots) as process:
            lines = LineReader(log.fileno())
            while not (ended := process.has_ended()):
                self._read(lines, finished=False)
                if time.monotonic() - self._last_row > self.suite.timeout:
                    break
            is_dead = process.kill()
            self._read(lines, finished=True)
            output = read_clipped(log.fileno()) or process.server_output()
        for path, signature in self._junit_files().items():
            if stale.get(path) != signature:
                for test, result in read_foreign(Path(path)):
                    self._add(test, result)

        codes = [event["code"] for event in self.ledger.update() if event["event"] == "exited"]
        status, message = self._verdict(codes[-1] if codes else None, ended, output)
        has_rows = self.suite.cases or self.suite.junit
        if status != "passed" or not has_rows or WHOLE_SUITE in self.ledger.results:
            seconds = time.monotonic() - start
            self.journal.add_result(WHOLE_SUITE, Result(status, message, "", output, seconds))
        self.keep_output(output)
        if not is_dead:
            self.report_unkillable()

    def _read(self, lines: LineReader, *, finished: bool) -> None:
        for piece in lines.pieces(finished=finished):
            others = piece
            if self.suite.cases:
                all_lines = without_ansi(piece).splitlines()
                others = "\n".join(line for line in all_lines if not self._read_case(line))
            self._fail_line = self._fail_line or find_line(self.suite.fail_on, [others])

    def _read_case(self, line: str) -> bool:
        """Add a row if the line is a case. True if that row accounts for a failure."""
        if not (match := re.search(self.suite.cases, line)):
            self._ends_in_traceback |= line.startswith("Traceback (most recent call last)")
            return False
        word, message = (match["status"] or "").strip(), clip(line.strip(), MESSAGE_CAP)
        result = Result(_STATUSES.get(word.lower(), "error"), message)
        if word.lower() not in _STATUSES:
            result.message = f"{word!r} is none of {', '.join(_STATUSES)}: {message}"
        now = time.monotonic()
        result.seconds, self._last_row = now - self._last_row, now
        self._add(clip((match["name"] or "").strip(), MESSAGE_CAP) or message, result)
        return result.bad

    def _add(self, test: str, result: Result) -> None:
        self._rows[test := self._unique(test)] = result
        self._ends_in_traceback = False
        self.journal.add_result(test, result)

    def _verdict(self, code: int | None, ended: bool, output: str) -> tuple[str, str]:
        """On the command as a whole, beyond what its rows say."""
        said = f": {last_lines(output)}" if output.strip() else ""
        if not ended:
            return "timeout", f"no result within {self.suite.timeout:g} s{said}"
        if code is None or code < 0:
            return "crashed", f"{describe_exit(code) if code else 'vanished'}{said}"
        bad = {test: row for test, row in self._rows.items() if row.bad}
        # Known failures account only for the exit that they alone would cause.
        explained = any(self.plan.is_failure(self.suite.name, *row) for row in bad.items()) or (
            bool(bad) and code in (1, len(bad), _CTEST_FAILED) and not self._ends_in_traceback
        )
        if self._fail_line and not (bad and self.suite.junit):
            return "failed", f"printed: {self._fail_line}"
        if (self.suite.cases or self.suite.junit) and not self._rows:
            nothing = (
                "no line matches 'cases'" if self.suite.cases else "no new file matches 'junit'"
            )
            return "error", f"{nothing}; the command {describe_exit(code)}{said}"
        if code and not explained:
            return "failed", f"{describe_exit(code)}{said}"
        return "passed", ""

    def _junit_files(self) -> dict[str, tuple[int, int]]:
        """With a signature each, so that a file from an earlier run is never read."""
        paths = sorted(glob.glob(self.suite.junit, recursive=True)) if self.suite.junit else []
        stats = {path: os.stat(path) for path in paths if os.path.isfile(path)}
        return {path: (stat.st_ino, stat.st_ctime_ns) for path, stat in stats.items()}

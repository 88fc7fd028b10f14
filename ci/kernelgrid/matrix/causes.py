"""Groups failures that have one cause, and names what their cases have in common."""

from __future__ import annotations

import functools
import itertools
import re
import sys
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from kernelgrid.base.wording import abbreviate
from kernelgrid.matrix.error_range import error_range
from kernelgrid.matrix.matrix import Finding, Matrix, picking
from kernelgrid.matrix.reasons import reason_of, shape_of, without_addresses
from kernelgrid.model.running_case import split_case
from kernelgrid.model.test_ids import row_name
from kernelgrid.model.words import Status

# A wrong answer looks alike everywhere, so it says nothing of the cause in another function.
_WRONG_ANSWER = re.compile(
    r"^$|assert|expect|returned False|error budget|which exceeds|with expansion", re.IGNORECASE
)
_CASE_NUMBER = re.compile(r"/\d+(?=$|::)")  # of GoogleTest's parametrised and typed tests
_ENOUGH_CASES = 3  # with fewer, a word that passing cases have too is chance
_MOST_PICKS = 4  # in one command


@dataclass(frozen=True)
class Cause:
    findings: list[Finding]
    factor: str  # such as "only bfloat16"

    @property
    def status(self) -> Status:
        return self.findings[0].result.status

    @property
    def headline(self) -> str:
        reason = reason_of(self.findings[0].result.message) or "no message"
        case, *other_cases = {split_case(one.result.message)[1] for one in self.findings}
        return f"{reason}, {case}" if case and not other_cases else reason

    @functools.cached_property
    def errors(self) -> str:
        """The range of its errors, if they are known and differ."""
        return error_range([finding.result for finding in self.findings])

    @property
    def where(self) -> str:
        rows = dict.fromkeys(row_name(one.test).rpartition("::")[2] for one in self.findings)
        envs = dict.fromkeys(finding.column.name for finding in self.findings)
        place = f"{abbreviate(rows, 2)} on {abbreviate(envs, 3)}"
        return "; ".join(filter(None, [place, self.factor, self.errors]))

    @property
    def rerun(self) -> str:
        """One command: for the cases that ran with the first, or else for the first alone."""
        return self._rerun[0]

    @property
    def rerun_note(self) -> str:
        """What that command runs, such as "runs 1 of the 12". Empty for a cause of one test."""
        first, count, total = self.findings[0], self._rerun[1], len(self.findings)
        if first.rerun_note or not first.rerun or total == 1:
            return first.rerun_note
        return f"runs all {total}" if count == total else f"runs {count} of the {total}"

    @functools.cached_property
    def _rerun(self) -> tuple[str, int]:
        """The command, and how many of the findings it runs."""
        first = self.findings[0]
        if not first.rerun or first.rerun_note:
            return first.rerun, 1
        command = first.result.run.command
        together = [
            one
            for one in self.findings
            if one.rerun and one.column is first.column and one.result.run.command == command
        ]
        picks = _picks(together) if len(together) > 1 else [picking(first.suite, first.test)]
        if len(picks) > _MOST_PICKS:
            return first.rerun, 1
        return " ".join([command, *picks]), len(together)


def _picks(findings: list[Finding]) -> list[str]:
    """For findings of one column. A function stands for its cases, if all of them are here."""
    column = findings[0].column
    found = Counter((one.suite, row_name(one.test)) for one in findings)

    def pick(finding: Finding) -> str:
        row = finding.suite, row_name(finding.test)
        is_whole = 1 < found[row] == column.row_size(*row) and "*" not in row[1]
        return picking(*row) if is_whole else picking(finding.suite, finding.test)

    return list(dict.fromkeys(map(pick, findings)))


def group(matrix: Matrix, findings: Iterable[Finding]) -> list[Cause]:
    """The worst kind first, and then the most frequent."""
    groups: dict[tuple[str, ...], list[Finding]] = {}
    for finding in findings:
        groups.setdefault(_key(finding), []).append(finding)
    shared = {key: _shared_words(found) for key, found in groups.items()}
    passes = _Passes(matrix, set().union(*shared.values()))
    causes = [Cause(found, _factor(found, shared[key], passes)) for key, found in groups.items()]
    return sorted(causes, key=lambda cause: (-cause.status.severity, -len(cause.findings)))


def _key(finding: Finding) -> tuple[str, ...]:
    status, reason = finding.result.status, reason_of(finding.result.message)
    if status is Status.XFAILED:
        return status, without_addresses(reason)
    if status is Status.FAILED and _WRONG_ANSWER.search(reason):
        function = _CASE_NUMBER.sub("", row_name(finding.test))
        return status, shape_of(reason), _CASE_NUMBER.sub("", finding.suite), function
    return status, shape_of(reason)


class _Passes:
    """Counts some words among each cell's passing cases once, however many causes ask."""

    def __init__(self, matrix: Matrix, wanted: set[str]) -> None:
        self._matrix = matrix
        self._cells: dict[tuple[str, str, str], Counter[str]] = {}

        @functools.cache  # every column has the same tests
        def words(test: str) -> tuple[str, ...]:
            return ("", *(sys.intern(word) for word in _words(test) if word in wanted))

        self._words = words

    def words_in(self, env: str, suite: str, row: str) -> Counter[str]:
        """How many passes have each of the wanted words. The empty word counts them all."""
        if (env, suite, row) not in self._cells:
            results = self._matrix.columns[env].suites[suite]
            tests = self._matrix.rows[suite][row]
            passed = [test for test in tests if test in results and results[test].status.is_good]
            words = itertools.chain.from_iterable(map(self._words, passed))
            self._cells[env, suite, row] = Counter(words)
        return self._cells[env, suite, row]


def _shared_words(findings: list[Finding]) -> list[str]:
    shared = _words(findings[0].test)
    for words in map(_words, {finding.test for finding in findings}):
        shared = [word for word in shared if word in words]
    return shared


def _factor(findings: list[Finding], shared: list[str], passes: _Passes) -> str:
    """Of the words that every failing case has, those that best set them apart from passes."""
    if not shared:
        return ""
    tests = {finding.test for finding in findings}
    places = {(one.column.name, one.suite, row_name(one.test)) for one in findings}
    cells = [passes.words_in(*place) for place in places]
    passes_with = {word: sum(cell[word] for cell in cells) for word in shared}
    fewest = min(passes_with.values())
    if fewest == sum(cell[""] for cell in cells) or (fewest and len(tests) < _ENOUGH_CASES):
        return ""
    return "only " + "-".join(word for word in shared if passes_with[word] == fewest)


def _words(test: str) -> list[str]:
    case = test[len(row_name(test)) + 1 :].removesuffix("]")
    return list(dict.fromkeys(filter(None, case.split("-"))))

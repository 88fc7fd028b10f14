"""Groups failures that have one cause, and names what their cases have in common."""

from __future__ import annotations

import functools
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from kernelgrid.matrix.matrix import Finding, Matrix, row_name, some
from kernelgrid.model.results import GOOD, STATUSES

_VARYING = re.compile(r"0x[0-9a-f]+|\b\d[\d.]*(?:e[-+]?\d+)?\b|\b(?:nan|inf)\b")
# A wrong answer looks alike everywhere, so it says nothing of the cause in another function.
_WRONG_ANSWER = re.compile(r"^$|assert|expect|returned False|error budget", re.IGNORECASE)
_BUDGET_DETAIL = re.compile(r"\w+: \S+ times the error budget.*")


@dataclass
class Cause:
    findings: list[Finding]
    factor: str  # such as "only bfloat16"

    @property
    def status(self) -> str:
        return self.findings[0].result.status

    @property
    def headline(self) -> str:
        return _first_line(self.findings[0].result.message) or "no message"

    @property
    def where(self) -> str:
        rows = dict.fromkeys(row_name(f.test).rpartition("::")[2] for f in self.findings)
        envs = dict.fromkeys(finding.column.name for finding in self.findings)
        return f"{some(rows, 2)} on {some(envs, 3)}" + (f"; {self.factor}" if self.factor else "")


def group(matrix: Matrix, findings: Iterable[Finding]) -> list[Cause]:
    """The worst kind first, and then the most frequent."""
    groups: dict[tuple[str, ...], list[Finding]] = {}
    for finding in findings:
        groups.setdefault(_key(finding), []).append(finding)
    causes = [Cause(found, _factor(matrix, found)) for found in groups.values()]
    return sorted(causes, key=lambda c: (STATUSES.index(c.status), -len(c.findings)))


def _key(finding: Finding) -> tuple[str, ...]:
    status, line = finding.result.status, _first_line(finding.result.message)
    if status == "xfailed":
        return status, line
    shape = _VARYING.sub("#", _BUDGET_DETAIL.sub("error budget", line))
    if status == "failed" and _WRONG_ANSWER.search(line):
        return status, shape, finding.suite, row_name(finding.test)
    return status, shape


def _first_line(message: str) -> str:
    return message.lstrip().partition("\n")[0][:300]


def _factor(matrix: Matrix, findings: list[Finding]) -> str:
    """The words that every failing case has, and that best set them apart from passing ones."""
    shared = _words(findings[0].test)
    for words in map(_words, {finding.test for finding in findings}):
        shared = [word for word in shared if word in words]
    if not shared:
        return ""
    rows = {(f.column.name, f.suite, row_name(f.test)): f.column for f in findings}
    if len(findings) == 1 and len(matrix.rows[findings[0].suite][row_name(findings[0].test)]) > 99:
        return ""  # it would say little, and cost much where each failure has its own message
    passing: Counter[str] = Counter()  # in how many columns
    for (_, suite, row), column in rows.items():
        results = column.suites[suite]
        passing.update(
            [t for t in matrix.rows[suite][row] if t in results and results[t].status in GOOD]
        )
    passes = {word: sum(n for t, n in passing.items() if word in _words(t)) for word in shared}
    fewest = min(passes.values())
    is_chance = fewest > 0 and len({finding.test for finding in findings}) < 3
    if fewest == passing.total() or is_chance:
        return ""
    return "only " + "-".join(word for word in shared if passes[word] == fewest)


@functools.lru_cache(1 << 12)
def _words(test: str) -> list[str]:
    case = test[len(row_name(test)) + 1 :].removesuffix("]")
    return list(dict.fromkeys(filter(None, case.split("-"))))

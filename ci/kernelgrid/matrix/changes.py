"""What differs between two matrices, two columns, or one version and the next."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from kernelgrid.matrix.matrix import Matrix, natural, row_name
from kernelgrid.model.results import Column, Result

# Each kind of change, with its heading.
KINDS = {
    "regression": "Regressions",
    "fix": "Fixes",
    "new": "New tests",
    "vanished": "Vanished tests",
    "marked": "Marked changes",
}
_BUDGET_FACTOR, _BUDGET_STEP = 1.5, 0.1  # a marked change is at least both
_SPEED_FACTOR = 1.25
_VERSIONED = re.compile(r"(.*?[-_]v?|.*?\D(?=\d+\.))(\d+(?:\.(?:\d+|x))*)([-_].*)?")
_MOST_CASES = 5  # of one row that changed in one way, before they share a line


@dataclass(frozen=True, slots=True)
class Change:
    kind: str
    env: str
    suite: str
    test: str
    how: str  # such as "passed -> failed"


def compare(old: Matrix, new: Matrix, envs: Iterable[str] = ()) -> list[Change]:
    """Each column with its namesake; all of them, unless `envs` names some."""
    return [
        change
        for name in envs or {**new.columns, **old.columns}
        for change in compare_columns(
            old.columns.get(name) or Column(name, "absent"),
            new.columns.get(name) or Column(name, "absent"),
        )
    ]


def compare_columns(old: Column, new: Column) -> Iterator[Change]:
    for suite, test, after in new.results():
        before = old.result(suite, test)
        if before is None:
            yield Change("new", new.name, suite, test, after.status)
        elif kind := _turn(before, after):
            yield Change(kind, new.name, suite, test, f"{before.status} -> {after.status}")
        elif old.name == new.name and after.good and (lost := _lost(old, before, new, after)):
            yield Change("regression", new.name, suite, test, lost)
        elif how := ", ".join(_marks(before, after)):
            yield Change("marked", new.name, suite, test, how)
    gone = "absent" if new.state == "ran" else new.state
    for suite, test, before in old.results():
        if new.result(suite, test) is None:
            kind = "regression" if before.good else "vanished"
            yield Change(kind, new.name, suite, test, f"{before.status} -> {gone}")


def _turn(before: Result, after: Result) -> str:
    """`regression`, `fix` or nothing. An unexpected pass is bad for a run, but the kernel works."""
    if before.status == after.status:
        return ""
    worked, works = (r.good or r.status == "xpassed" for r in (before, after))
    if worked != works:
        return "fix" if works else "regression"
    return "regression" if after.bad and not works and not before.bad else ""


def _lost(old: Column, before: Result, new: Column, after: Result) -> str:
    was, now = old.evidence_of(before), new.evidence_of(after)
    return f"evidence {was} -> {now}" if was == "device" != now else ""


def _marks(before: Result, after: Result) -> Iterator[str]:
    if before.status != after.status:
        yield f"{before.status} -> {after.status}"
    if not (before.good and after.good and before.properties):
        return
    was, now = before.figure("budget_used"), after.figure("budget_used")
    if was is not None and now is not None:
        low, high = sorted((was, now))
        if high >= max(low * _BUDGET_FACTOR, low + _BUDGET_STEP):
            yield f"budget {was:.0%} -> {now:.0%}"
    was, now = before.figure("microseconds"), after.figure("microseconds")
    if was and now and (factor := max(was / now, now / was)) >= _SPEED_FACTOR:
        yield f"{factor:.2f}x {'slower' if now > was else 'faster'} ({was:g} -> {now:g} us)"


def along_versions(matrix: Matrix) -> list[Change]:
    """Each version in which a test broke or was mended. A version that skips it says nothing."""
    turns = []
    for columns in _version_axes(matrix):
        latest: dict[str, dict[str, Result]] = defaultdict(dict)
        for column in columns:
            for suite, tests in column.suites.items():
                seen = latest[suite]
                for test, result in tests.items():
                    if result.status in ("skipped", "missing"):
                        continue
                    before, seen[test] = seen.get(test, result), result
                    if before.status != result.status and (kind := _turn(before, result)):
                        how = f"{before.status} -> {result.status}"
                        turns.append(Change(kind, column.name, suite, test, how))
    return turns


def _version_axes(matrix: Matrix) -> list[list[Column]]:
    """Columns whose names differ only in a version, oldest first."""
    axes: dict[tuple[str, str], list[tuple[str, Column]]] = defaultdict(list)
    for column in matrix.reported:
        if match := _VERSIONED.fullmatch(column.name):
            stem = re.sub(r"(?<=[-_])v$", "", match[1])
            axes[stem, match[3]].append((match[2], column))
    ordered = (sorted(axis, key=lambda pair: natural(pair[0])) for axis in axes.values())
    return [[column for _, column in axis] for axis in ordered if len(axis) > 1]


def describe(changes: list[Change]) -> dict[str, list[str]]:
    """Lines under headings."""
    by_kind = {kind: [change for change in changes if change.kind == kind] for kind in KINDS}
    return {
        f"{KINDS[kind]} ({len(found)})": [f"{c.env} {what}: {c.how}" for c, what in _folded(found)]
        for kind, found in by_kind.items()
        if found
    }


def describe_turns(turns: list[Change]) -> dict[str, list[str]]:
    lines = [
        f"{'mended' if turn.kind == 'fix' else 'broke'} in {turn.env}: {what}: {turn.how}"
        for turn, what in _folded(sorted(turns, key=lambda turn: turn.kind == "fix"))
    ]
    return {"From version to version": lines} if lines else {}


def _folded(changes: list[Change]) -> Iterator[tuple[Change, str]]:
    """Each change with its test's name, except that many like it in one row share a line."""
    rows: dict[tuple[str, ...], list[Change]] = defaultdict(list)
    for change in changes:
        rows[change.env, change.suite, row_name(change.test), change.how].append(change)
    for (_, suite, _, _), alike in rows.items():
        if len(alike) <= _MOST_CASES:
            yield from ((change, f"{suite}::{change.test}") for change in alike)
        else:
            yield alike[0], f"{suite}::{alike[0].test} and {len(alike) - 1} more of its cases"

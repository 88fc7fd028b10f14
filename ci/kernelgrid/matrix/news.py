"""Puts changes into words: lines under headings."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from kernelgrid.matrix.changes import Change, ChangeKind
from kernelgrid.matrix.turns import Turn
from kernelgrid.model.test_ids import full_name, row_name

C = TypeVar("C", bound=Change)

_HEADINGS = {
    ChangeKind.REGRESSION: "Regressions",
    ChangeKind.FIX: "Fixes",
    ChangeKind.NEW: "New tests",
    ChangeKind.VANISHED: "Vanished tests",
    ChangeKind.MARKED: "Marked changes",
}
_TURNS = {ChangeKind.REGRESSION: "broke", ChangeKind.FIX: "mended", ChangeKind.MARKED: "differs"}
_MOST_CASES = 5  # of one row that changed in one way, before they share a line


@dataclass(frozen=True)
class Section:
    title: str
    count: int  # of changes or tests, which may share lines
    lines: list[str]
    is_alarm: bool = False
    is_warning: bool = False

    @property
    def heading(self) -> str:
        return f"{self.title} ({self.count})"


def describe(changes: list[Change], turns: list[Turn]) -> list[Section]:
    """`changes` are those since a baseline, and `turns` those from version to version."""
    sections = []
    for kind, title in _HEADINGS.items():
        found = [change for change in changes if change.kind is kind]
        lines = [f"{change.env} {tests}: {change.how}" for change, tests in _folded(found)]
        sections.append(Section(title, len(found), lines, kind is ChangeKind.REGRESSION))
    lines = [
        f"{verb} in {turn.env}: {tests}: {turn.how}" + (f"; {turn.why}" if turn.why else "")
        for kind, verb in _TURNS.items()
        for turn, tests in _folded_turns([turn for turn in turns if turn.kind is kind])
    ]
    tests = {(turn.suite, turn.test) for turn in turns}
    has_losses = any(turn.is_loss and not turn.is_known for turn in turns)
    sections.append(Section("From version to version", len(tests), lines, is_warning=has_losses))
    return [section for section in sections if section.lines]


def _folded_turns(turns: list[Turn]) -> Iterator[tuple[Turn, str]]:
    """Many tests that one obstacle stopped, such as an import, share a line."""
    groups: dict[tuple[str, ...], list[Turn]] = defaultdict(list)
    for turn in turns:
        groups[turn.env, turn.how, turn.why].append(turn)
    for alike in groups.values():
        first = alike[0]
        if first.why and len(alike) > _MOST_CASES:
            yield first, f"{len(alike)} tests, such as {full_name(first.suite, first.test)}"
        else:
            yield from _folded(alike)


def _folded(changes: Sequence[C]) -> Iterator[tuple[C, str]]:
    """Each change with its test's name, except that many like it in one row share a line."""
    rows: dict[tuple[str, ...], list[C]] = defaultdict(list)
    for change in changes:
        rows[change.env, change.suite, row_name(change.test), change.how].append(change)
    for first, *others in rows.values():
        if len(others) < _MOST_CASES:
            yield from (
                (change, full_name(change.suite, change.test)) for change in (first, *others)
            )
        else:
            yield first, f"{full_name(first.suite, first.test)} and {len(others)} more of its cases"

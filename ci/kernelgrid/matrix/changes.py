"""What differs between two matrices or two columns.

views/page/diff.js does the same in the browser, under the default rules. Change them together.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from kernelgrid.matrix import removals
from kernelgrid.matrix.matrix import Matrix, Place
from kernelgrid.matrix.slowdowns import compare_times
from kernelgrid.model.column import Column, absent_column
from kernelgrid.model.facts import BUDGET, Better, Figure
from kernelgrid.model.history import History
from kernelgrid.model.results import Result
from kernelgrid.model.words import Evidence, State, Status, Word

BUDGET_FACTOR, BUDGET_STEP = 1.5, 0.1  # a marked change is at least both
FIGURE_FACTOR = 1.25
# A change in these says no more than that in `microseconds` does.
FROM_THE_TIME = ("tflops", "gb_per_s", "microseconds_spread")


class ChangeKind(Word):
    REGRESSION = "regression"
    FIX = "fix"
    NEW = "new"
    VANISHED = "vanished"
    MARKED = "marked"


@dataclass(frozen=True, slots=True)
class Change:
    kind: ChangeKind
    env: str
    suite: str
    test: str
    how: str  # such as "passed -> failed"

    @property
    def place(self) -> Place:
        return Place(self.env, self.suite, self.test)


@dataclass(frozen=True)
class Rules:
    """What counts as a regression, besides a test that no longer passes."""

    max_slowdown: float | None = None  # 0.1 is 10%
    allow_removed: bool = False  # a test that has left the source is none
    history: History = field(default_factory=History)  # which knows how noisy a timing is


DEFAULT_RULES = Rules()


def compare(
    old: Matrix, new: Matrix, envs: Iterable[str] | None = None, rules: Rules = DEFAULT_RULES
) -> list[Change]:
    """Each column with its namesake; all of them, unless `envs` says which."""
    return [
        change
        for name in ({**new.columns, **old.columns} if envs is None else envs)
        for change in compare_columns(
            old.columns.get(name) or absent_column(name),
            new.columns.get(name) or absent_column(name),
            rules,
        )
    ]


def compare_columns(old: Column, new: Column, rules: Rules = DEFAULT_RULES) -> Iterator[Change]:
    for suite, test, after in new.results():
        if after.is_not_selected:
            continue
        before = old.result(suite, test)
        if before is None:
            yield Change(ChangeKind.NEW, new.name, suite, test, str(after.status))
        elif kind := _verdict(before, after):
            yield Change(kind, new.name, suite, test, f"{before.status} -> {after.status}")
        elif loss := _lost_standing(old, new, suite, before, after):
            yield Change(ChangeKind.REGRESSION, new.name, suite, test, loss)
        elif how := slowdown(suite, test, before, after, rules):
            yield Change(ChangeKind.REGRESSION, new.name, suite, test, how)
        elif how := ", ".join(_notable_changes(before, after)):
            yield Change(ChangeKind.MARKED, new.name, suite, test, how)
    yield from _vanished(old, new, rules)


def _vanished(old: Column, new: Column, rules: Rules) -> Iterator[Change]:
    statuses = {
        (suite, test): before.status
        for suite, test, before in old.results()
        if new.result(suite, test) is None and not new.leaves_out(suite)
    }
    fate = State.ABSENT if new.state is State.RAN else new.state
    may_be_removed = rules.allow_removed and new.state is State.RAN
    doubts = removals.doubts(old, new, statuses) if may_be_removed else {}
    for (suite, test), status in statuses.items():
        doubt = doubts.get((suite, test))
        if doubt == "":
            yield Change(ChangeKind.VANISHED, new.name, suite, test, f"{status} -> removed")
        else:
            kind = ChangeKind.REGRESSION if status.is_good else ChangeKind.VANISHED
            how = f"{status} -> {fate} ({doubt})" if doubt else f"{status} -> {fate}"
            yield Change(kind, new.name, suite, test, how)


def _verdict(before: Result, after: Result) -> ChangeKind | None:
    if is_down_to_chance(before.is_quarantined, after.is_quarantined, after.status):
        return None
    return classify(before.status, after.status)


def is_down_to_chance(was_quarantined: bool, is_quarantined: bool, after: Status) -> bool:
    """Whether a quarantine accounts for a change. A failure that none accepts still counts."""
    return is_quarantined or (was_quarantined and works(after))


def classify(before: Status, after: Status) -> ChangeKind | None:
    """A regression, a fix or neither."""
    if before is after:
        return None
    if works(before) != works(after):
        return ChangeKind.FIX if works(after) else ChangeKind.REGRESSION
    has_turned_bad = after.is_bad and not before.is_bad
    return ChangeKind.REGRESSION if has_turned_bad and not works(after) else None


def works(status: Status) -> bool:
    """An unexpected pass is bad for a run, but the kernel works."""
    return status.is_good or status is Status.XPASSED


def _lost_standing(old: Column, new: Column, suite: str, before: Result, after: Result) -> str:
    """How a pass has come to be worth less, if it has."""
    if not after.status.is_good:
        return ""
    if new.was_prevented(suite, after) and not before.is_outdated:
        return f"{before.status} -> {'not run' if new.state is State.RAN else new.state}"
    if old.name != new.name or not before.status.has_run:
        return ""
    was, now = old.evidence_of(before), new.evidence_of(after)
    if was is Evidence.DEVICE and now is not Evidence.DEVICE and before.facts.proof:
        return f"evidence {was} -> {now}"
    return ""


def slowdown(suite: str, test: str, before: Result, after: Result, rules: Rules) -> str:
    """How a kernel has become slower than the rules allow, if it has."""
    if rules.max_slowdown is None:
        return ""
    times = compare_times((suite, test), before, after, rules.max_slowdown, rules.history)
    return str(times) if times and times.is_slowdown else ""


def _notable_changes(before: Result, after: Result) -> Iterator[str]:
    if before.status is not after.status:
        yield f"{before.status} -> {after.status}"
    if not (before.status.is_good and after.status.is_good):
        return
    for now in after.facts.figures:
        was = before.facts.figure(now.name)
        is_repetition = now.name in FROM_THE_TIME and after.facts.figure("microseconds")
        if was and was.unit == now.unit and not is_repetition:
            yield from _figure_change(was.value, now)


def _figure_change(was: float, now: Figure) -> Iterator[str]:
    low, high = sorted((was, now.value))
    if now.name == BUDGET:
        if high >= max(low * BUDGET_FACTOR, low + BUDGET_STEP):
            yield f"budget {was:.0%} -> {now.value:.0%}"
    elif now.name == "microseconds":
        if low > 0 and high >= low * FIGURE_FACTOR:
            word = "slower" if now.value > was else "faster"
            yield f"{high / low:.2f}x {word} ({was:g} -> {now.value:g} us)"
    elif high - low > 0 and high - low >= abs(low) * (FIGURE_FACTOR - 1):
        is_better = (now.value < was) == (now.better is Better.LOWER)
        word = "better" if is_better else "worse"
        values = f"{was:g} -> {now.value:g} {now.unit}".rstrip()
        yield f"{now.name} {word if now.better else 'changed'} ({values})"

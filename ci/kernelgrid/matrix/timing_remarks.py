"""What a report says of times besides its regressions: what crept up, and what was not judged."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator

from kernelgrid.base.wording import plural
from kernelgrid.matrix.changes import Change, ChangeKind, Rules, slowdown
from kernelgrid.matrix.matrix import Finding, Matrix, Place
from kernelgrid.matrix.remarks import Remark
from kernelgrid.matrix.slowdowns import chip_of, compare_times, earlier_result, why_not_comparable
from kernelgrid.matrix.timing_series import may_have_risen
from kernelgrid.matrix.timing_trends import LEAST_FACTOR, Shape, Shift, shifts
from kernelgrid.model.column import Column
from kernelgrid.model.history import History
from kernelgrid.model.results import Result
from kernelgrid.model.timing import TIME, fault_of, in_words, timing_of

_SLOWER = "Slower over the kept runs"
_UNUSABLE = "Times that cannot be used"
_NOT_JUDGED = "Not judged by --max-slowdown"
_EXCUSED = "Past --max-slowdown, but no regression"
_WORTH_A_REMARK = 1.1

_Pair = tuple[Result | None, Finding]  # a result, after what it is compared with


def slowdowns_in_history(matrix: Matrix, envs: Iterable[str] | None, rules: Rules) -> list[Change]:
    """Without a baseline: the times that are too slow for the kept runs before them."""
    if rules.max_slowdown is None:
        return []
    return [
        Change(ChangeKind.REGRESSION, *found.place, how)
        for before, found in _with_history(_columns(matrix, envs), rules.history)
        if before and (how := slowdown(found.suite, found.test, before, found.result, rules))
    ]


def on_gate(
    baseline: Matrix | None, matrix: Matrix, envs: Iterable[str] | None, rules: Rules
) -> list[Remark]:
    """What `report --max-slowdown` did not fail, although it might seem that it should."""
    if rules.max_slowdown is None:
        return []
    columns = _columns(matrix, envs)
    if baseline:
        return on_comparison([(baseline.columns.get(one.name), one) for one in columns], rules)
    lack = "no --baseline, and no earlier run on this chip in history"
    return _on_pairs(_with_history(columns, rules.history), rules, lack)


def on_comparison(columns: Iterable[tuple[Column | None, Column]], rules: Rules) -> list[Remark]:
    """The same, for each older column and the newer one that is compared with it."""
    pairs = (
        (old.result(found.suite, found.test) if old else None, found)
        for old, new in columns
        for found in _passes(new)
    )
    return _on_pairs(pairs, rules, "no earlier time to compare with")


def _on_pairs(pairs: Iterable[_Pair], rules: Rules, lack: str) -> list[Remark]:
    if rules.max_slowdown is None:
        return []
    excused, is_any_judged = [], False
    unjudged: dict[tuple[str, str], list[Finding]] = defaultdict(list)
    for before, found in pairs:
        if reason := _why_not_judged(before, found.result, lack):
            unjudged[found.column.name, reason].append(found)
        elif before and timing_of(found.result.facts):
            is_any_judged = True
            if excuse := _excuse(before, found, rules.max_slowdown, rules.history):
                excused.append(_remark(_EXCUSED, [found], excuse))
    remarks = [_remark(_NOT_JUDGED, all_, reason) for (_, reason), all_ in unjudged.items()]
    if not is_any_judged:
        why = "" if remarks else f": no test that passed has recorded `{TIME}`"
        remarks.insert(0, Remark(_NOT_JUDGED, f"No time was compared{why}."))
    return [*excused, *remarks]


def _why_not_judged(before: Result | None, after: Result, lack: str) -> str:
    """Empty if it is judged, or has never had a time."""
    had_time = before and before.status.is_good and timing_of(before.facts)
    if TIME not in after.facts.properties:
        return "timed before, but not now" if had_time else ""
    if not timing_of(after.facts):
        return fault_of(after.facts)
    if before and had_time:
        return why_not_comparable(before, after)
    return lack if chip_of(after).is_real else why_not_comparable(after, after)


def _excuse(before: Result, found: Finding, limit: float, history: History) -> str:
    times = compare_times((found.suite, found.test), before, found.result, limit, history)
    was = timing_of(before.facts)
    if not times or not was or times.is_slowdown:
        return ""
    if times.is_past_limit:
        return f"within the noise at {times}"
    if times.before_baseline:
        figures = f"{in_words(times.before_baseline)} -> {in_words(times.was)}"
        return f"it was already slower at the baseline, {before.run.source_name} ({figures})"
    if times.runs > 1 and times.now > was.microseconds * (1 + limit):
        usual = f"{in_words(times.was)} is usual over {times.runs} runs"
        return f"{in_words(was.microseconds)} -> {in_words(times.now)}, but {usual}"
    return ""


def on_times(matrix: Matrix, history: History, regressed: Container[Place] = ()) -> list[Remark]:
    """Times that are nonsense, and steps and drift that still stand. The worst come first."""
    slower: list[tuple[float, Remark]] = []
    unusable: dict[tuple[str, str], list[Finding]] = defaultdict(list)
    for column in matrix.reported:
        table = history.table(column.name)
        for found in _timed_passes(column):
            facts = found.result.facts
            if fault := fault_of(facts):
                unusable[column.name, fault].append(found)
            if not may_have_risen(table, (found.suite, found.test), _WORTH_A_REMARK):
                continue
            moves = shifts(history, *found.place)
            if found.place in regressed:  # which says the same of the last run
                moves = [move for move in moves if move.shape is not Shape.JUMP]
            if moves := _standing(moves):
                remark = _remark(_SLOWER, [found], "; ".join(map(str, moves)))
                slower.append((moves[-1].now / moves[0].was, remark))
    slower.sort(key=lambda one: -one[0])
    return [
        *(remark for _, remark in slower),
        *(_remark(_UNUSABLE, all_, fault) for (_, fault), all_ in unusable.items()),
    ]


def _standing(moves: list[Shift]) -> list[Shift]:
    """The rises that have not been undone, if together they are worth a remark."""
    rises = [
        move for move in moves if move.now > move.was and moves[-1].now >= move.was * LEAST_FACTOR
    ]
    is_large = rises and moves[-1].now >= min(move.was for move in rises) * _WORTH_A_REMARK
    return rises if is_large else []


def _columns(matrix: Matrix, envs: Iterable[str] | None) -> list[Column]:
    wanted = set(matrix.columns if envs is None else envs)
    return [column for column in matrix.reported if column.name in wanted]


def _passes(column: Column) -> Iterator[Finding]:
    for suite, test, result in column.results():
        if result.status.is_good and not result.is_not_selected:
            yield Finding(column, suite, test, result)


def _timed_passes(column: Column) -> Iterator[Finding]:
    for suite, test, result in column.notable_results():
        if TIME in result.facts.properties and result.status.is_good and not result.is_not_selected:
            yield Finding(column, suite, test, result)


def _with_history(columns: Iterable[Column], history: History) -> Iterator[_Pair]:
    for column in columns:
        for found in _timed_passes(column):
            yield earlier_result((found.suite, found.test), found.result, history), found


def _remark(heading: str, findings: list[Finding], text: str) -> Remark:
    first, *others = findings
    tests = f"{first.name} and {plural(len(others), 'other test')}" if others else first.name
    return Remark(heading, f"{first.column.name} {tests}: {text}", tuple(f.place for f in findings))

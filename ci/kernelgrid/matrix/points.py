"""Finds the points of the verdict: all that is wrong with a report, or missing from it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, TypeVar

from kernelgrid.base.wording import abbreviate, join_distinct, plural
from kernelgrid.matrix.cell import Kind, Verdict
from kernelgrid.matrix.changes import ChangeKind
from kernelgrid.matrix.headline import Headline, Level, Point, Topic
from kernelgrid.matrix.matrix import Matrix, Place
from kernelgrid.model.column import Column
from kernelgrid.model.results import Result
from kernelgrid.model.words import Evidence, State

if TYPE_CHECKING:
    from kernelgrid.matrix.report import Report

T = TypeVar("T")
K = TypeVar("K")

_MOST_NAMES = 3
_STOPS = {
    State.INTERRUPTED: (Level.BAD, "did not run to the end"),
    State.INSTALL_FAILED: (Level.WARNING, "did not install"),
    State.MISMATCH: (Level.WARNING, "did not match what was declared"),
    State.NO_DEVICE: (Level.INCOMPLETE, "found no device"),
    State.ABSENT: (Level.INCOMPLETE, "never reported"),
}


def headline_of(report: Report) -> Headline:
    matrix = report.matrix
    points = [
        *_failures(report),
        *_regressions(report),
        *_unmet(report),
        *_lost(report),
        *_stopped(report),
        *_off_device(matrix),
        *_outdated(matrix),
        *_accepted(matrix),
    ]
    if any(total.passes for total in matrix.totals.values()):
        points += _idle(matrix)
        points += list(_empty_run(matrix, points))
    elif not any(point.level is Level.BAD for point in points):
        points[:0] = _nothing_passed(report)
    return Headline.of(points, _tally(matrix))


def _failures(report: Report) -> Iterator[Point]:
    for is_required, cases in _by_need(report.matrix, (f.place for f in report.matrix.failures)):
        among = set(cases)
        causes = sum(any(f.place in among for f in cause.findings) for cause in report.causes)
        text = f"{plural(len(cases), 'bad result')} from {plural(causes, 'cause')}"
        yield _grave(Topic.FAILURES, text, cases, is_required)


def _regressions(report: Report) -> Iterator[Point]:
    found = (one.place for one in report.since_baseline or () if one.kind is ChangeKind.REGRESSION)
    for is_required, cases in _by_need(report.matrix, found):
        text, tests = plural(len(cases), "regression"), _count_tests(cases)
        if tests != len(cases):
            text += f" of {plural(tests, 'test')}"
        yield _grave(Topic.REGRESSIONS, f"{text} since the baseline", cases, is_required)


def _grave(topic: Topic, text: str, cases: Sequence[Place], is_required: bool) -> Point:
    if is_required:
        return _of_cases(topic, Level.BAD, text, cases)
    return _of_cases(topic, Level.WARNING, text, cases, "not required")


def _unmet(report: Report) -> Iterator[Point]:
    """Those that did not run to the end have a point of their own."""
    columns = report.matrix.columns
    envs = [
        name for name in report.unmet if name not in columns or columns[name].state not in _STOPS
    ]
    if envs:
        text = f"{plural(len(envs), 'required environment')} fell short ({_names(envs)})"
        yield Point(Topic.UNMET, Level.BAD, text, tuple(envs))


def _lost(report: Report) -> Iterator[Point]:
    losses = (turn for turn in report.turns if turn.is_loss)
    for is_known, turns in _split(losses, lambda turn: turn.is_known):
        cases = list(dict.fromkeys(turn.place for turn in turns))
        count, envs = _count_tests(cases), _envs(cases)
        olders = list(dict.fromkeys(turn.older for turn in turns))
        older = olders[0] if len(olders) == 1 else "an earlier version"
        if is_known:
            fate = "is a known failure" if count == 1 else "are known failures"
        else:
            fate = "does not" if count == 1 else "do not"
        text = f"{plural(count, 'test')} that passed in {older} {fate} in {_names(envs)}"
        if all(turn.kind is ChangeKind.MARKED for turn in turns):
            text += ", on other source"
        level = Level.WELL if is_known else Level.WARNING
        yield Point(Topic.LOST, level, text, envs, tuple(cases))


def _stopped(report: Report) -> Iterator[Point]:
    for state, (_, words) in _STOPS.items():
        topic = Topic.ABSENT if state is State.ABSENT else Topic.STOPPED
        columns = (one for one in report.matrix.columns.values() if one.state is state)
        for (level, note), alike in _split(columns, lambda one: _weight(report, one)):
            envs = tuple(column.name for column in alike)
            text = f"{plural(len(envs), 'environment')} {words} ({_names(envs, note)})"
            yield Point(topic, level, text, envs)


def _weight(report: Report, column: Column) -> tuple[Level, str]:
    """How grave it is that a column did not run to the end, with a note such as "required"."""
    level, _ = _STOPS[column.state]
    if column.name in report.unmet:
        return Level.BAD, "required"
    was_planned = report.planned is not None and column.name in report.planned
    if column.name in report.matrix.optional:
        if level is Level.INCOMPLETE:
            return level if was_planned else Level.WELL, "not required"
        return Level.WARNING, "not required"
    if level is Level.INCOMPLETE and report.planned is not None and not was_planned:
        return Level.WELL, "not planned"
    return level, ""


def _empty_run(matrix: Matrix, others: list[Point]) -> Iterator[Point]:
    """Earlier runs' results may all be well, while the run that has just ended shows nothing."""
    columns = [
        column
        for column in matrix.reported
        if matrix.run
        and column.last_run.id == matrix.run
        and column.state is not State.NOT_SELECTED
    ]
    results = (result for column in columns for _, _, result in column.results())
    if columns and not any(one.run.id == matrix.run and one.status.has_run for one in results):
        envs = tuple(column.name for column in columns)
        stops = (
            one for one in others if one.topic is Topic.STOPPED and one.level is not Level.WELL
        )
        if not {env for point in stops for env in point.envs}.issuperset(envs):
            yield Point(Topic.NOTHING_PASSED, Level.INCOMPLETE, "this run ran no test", envs)


def _idle(matrix: Matrix) -> Iterator[Point]:
    """A column of nothing but skips has no failure, and shows nothing either."""
    envs = [
        column.name
        for column in matrix.reported
        if column.state is State.RAN and matrix.totals[column.name].verdict is Verdict.NOTHING
    ]
    if envs:
        text = f"nothing passed in {_names(envs)}"
        yield Point(Topic.NOTHING_PASSED, Level.INCOMPLETE, text, tuple(envs))


def _off_device(matrix: Matrix) -> Iterator[Point]:
    """Beside tests that use the device, most suites have some that need none."""
    cases: dict[tuple[Level, str], list[Place]] = {}
    for column in matrix.reported:
        total = matrix.totals[column.name]
        if not column.claims_device or not total.count(Verdict.ELSEWHERE):
            continue
        for suite, test, result in column.results():
            if Kind.of(column, result).verdict is Verdict.ELSEWHERE:
                kind = _distance(result, bool(total.count(Verdict.DEVICE)))
                cases.setdefault(kind, []).append(Place(column.name, suite, test))
    for (level, words), found in cases.items():
        yield _of_cases(Topic.OFF_DEVICE, level, f"{_passes(len(found))} {words}", found)


def _distance(result: Result, others_used_it: bool) -> tuple[Level, str]:
    if result.evidence is Evidence.UNVERIFIED:
        level = Level.WELL if others_used_it else Level.INCOMPLETE
        return level, "may not have touched the device"
    return Level.WELL if others_used_it else Level.WARNING, "never touched the device"


def _outdated(matrix: Matrix) -> Iterator[Point]:
    cases = [
        Place(column.name, suite, test)
        for column in matrix.reported
        if column.state is State.RAN
        and any(kind.is_outdated for kind in matrix.totals[column.name].kinds)
        for suite, test, result in column.results()
        if result.is_outdated and not result.is_not_selected
    ]
    if cases:
        text = f"{plural(len(cases), 'result')} {'is' if len(cases) == 1 else 'are'} outdated"
        yield _of_cases(Topic.OUTDATED, Level.INCOMPLETE, text, cases)


def _accepted(matrix: Matrix) -> Iterator[Point]:
    if cases := tuple(finding.place for finding in matrix.known_failures):
        yield Point(
            Topic.KNOWN, Level.WELL, plural(len(cases), "known failure"), _envs(cases), cases
        )
    if envs := _not_selected(matrix):
        text = f"{plural(len(envs), 'environment')} not selected ({_names(envs)})"
        yield Point(Topic.NOT_SELECTED, Level.WELL, text, tuple(envs))


def _nothing_passed(report: Report) -> Iterator[Point]:
    matrix = report.matrix
    spare = matrix.optional.union(_not_selected(matrix))
    if report.planned is not None:
        nothing_had_to = spare.issuperset(report.planned)
    else:
        nothing_had_to = bool(matrix.reported) and spare.issuperset(matrix.columns)
    if nothing_had_to:
        yield Point(Topic.NOTHING_PASSED, Level.INCOMPLETE, "nothing had to pass, and nothing did")
    else:
        yield Point(Topic.NOTHING_PASSED, Level.BAD, "nothing passed")


def _tally(matrix: Matrix) -> str:
    totals = [total for total in matrix.totals.values() if total.passes]
    if not totals:
        return "no passes"
    passes = _passes(sum(total.passes for total in totals))
    on_device = sum(total.count(Verdict.DEVICE) for total in totals)
    place = f"{on_device} on a device" if on_device else "none shown to be on a device"
    return f"{passes} in {plural(len(totals), 'environment')}, {place}"


def _not_selected(matrix: Matrix) -> list[str]:
    return [column.name for column in matrix.reported if column.state is State.NOT_SELECTED]


def _of_cases(
    topic: Topic, level: Level, text: str, cases: Sequence[Place], note: str = ""
) -> Point:
    envs = _envs(cases)
    return Point(topic, level, f"{text} ({_names(envs, note)})", envs, tuple(cases))


def _by_need(matrix: Matrix, cases: Iterable[Place]) -> Iterator[tuple[bool, list[Place]]]:
    """Whether they are in required environments, and the cases."""
    return _split(cases, lambda case: case.env not in matrix.optional)


def _split(things: Iterable[T], key: Callable[[T], K]) -> Iterator[tuple[K, list[T]]]:
    groups: dict[K, list[T]] = {}
    for thing in things:
        groups.setdefault(key(thing), []).append(thing)
    return iter(groups.items())


def _envs(cases: Iterable[Place]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(case.env for case in cases))


def _count_tests(cases: Iterable[Place]) -> int:
    return len({(case.suite, case.test) for case in cases})


def _names(envs: Iterable[str], note: str = "") -> str:
    return join_distinct(": ", [note, abbreviate(envs, _MOST_NAMES)])


def _passes(count: int) -> str:
    return "1 pass" if count == 1 else f"{count} passes"

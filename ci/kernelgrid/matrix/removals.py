"""Tells a test that has left the source from one that is still there, and did not run."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from kernelgrid.model.census import Census
from kernelgrid.model.column import Column
from kernelgrid.model.runs import Run, latest_of_each_shard
from kernelgrid.model.test_ids import SHARDS_SUITE, WHOLE_SUITE, file_of, row_name
from kernelgrid.model.words import State

Test = tuple[str, str]  # its suite and its id
Group = tuple[str, ...]  # a column, a suite, a file, a function or a case

_JOINT = re.compile(r"::|[/.\[]")
_UNKNOWN = "nothing shows that it was removed"


def doubts(old: Column, new: Column, vanished: Iterable[Test]) -> dict[Test, str]:
    """For each `vanished` test, why it may still be in the source; or "", if it is not."""
    runs = _whole_runs(new)
    if not runs:
        has_census = bool(new.last_run.census)
        return dict.fromkeys(vanished, "its column did not run in full" if has_census else _UNKNOWN)
    suites: dict[str, _Suite] = {}
    found = {}
    for suite, test in vanished:
        if suite not in suites:
            suites[suite] = _Suite(suite, old, new, runs)
        found[suite, test] = suites[suite].doubt(test)
    if not all(found.values()):
        suspects = _badly_renamed(old, new, found)
        found |= dict.fromkeys(suspects, "a new test in its place does not pass")
    return found


def _whole_runs(column: Column) -> list[Run]:
    """The last run of each shard that came to all its tests; none, if a shard has no such run."""
    if column.state is not State.RAN or SHARDS_SUITE in column.suites:
        return []
    last = column.last_run
    whole = (
        run
        for run in column.runs
        if run.census and run.ran_all_selected and run.source == last.source
    )
    runs = latest_of_each_shard(whole, last.shard.count)
    return runs if len(runs) == last.shard.count else []


class _Suite:
    """What a column's runs saw of one suite."""

    def __init__(self, name: str, old: Column, new: Column, runs: list[Run]) -> None:
        self._before = old.suites[name]
        self._name = name = name if name in runs[0].census else _new_name(name, old, new)
        self._source = runs[0].source
        self._column = new
        results = new.suites.get(name, {})
        self._files = set(map(file_of, results))
        self._is_command = name in runs[0].scripts
        self._is_declared = name in runs[0].census
        taken = [run.census[name] for run in runs if run.census.get(name, Census()).is_taken]
        self._census = taken[0] if taken else Census()
        self._deselected = {place for census in taken for place in census.deselected}
        self._uncollected = {place for census in taken for place in census.uncollected}
        # A command may stop at its first failure, even at a known one.
        self._may_have_stopped = any(
            (result.listed_status or result.status).is_bad
            for test, result in results.items()
            if self._is_command or test == WHOLE_SUITE
        )

    def doubt(self, test: str) -> str:
        before, census = self._before[test].run, self._census
        if not before.id:
            return _UNKNOWN  # another tool's result, whose file may be lost
        if not self._is_declared:
            return ""
        if now := self._column.result(self._name, test):  # its suite has another name
            return "" if now.status.is_good else f"{now.status} in {self._name}"
        if obstacle := self._column.obstacle(self._name, test):
            return f"{obstacle[0]}: {obstacle[1].status}"
        if self._may_have_stopped:
            return "its suite failed, and may not have got to it"
        if not census.is_taken:
            return "its suite did not run"
        for place in _places_of(test):
            if place in self._deselected:
                return "it is deselected"
            if place in self._uncollected:
                return f"{'it' if place == test else place} is still there, but is not collected"
        if not self._was_searched_for(test):
            return _UNKNOWN
        has_same_files = before.census.get(self._name, census).digest == census.digest
        if before.commit and before.source == self._source and has_same_files:
            return "the source is the same"
        return ""

    def _was_searched_for(self, test: str) -> bool:
        """The census lists only Python's files, and nothing beside the modules of --pyargs."""
        file = file_of(test)
        if self._is_command or test == WHOLE_SUITE or file in self._files:
            return True
        if self._census.modules:
            return not set(self._census.modules).isdisjoint(_places_of(test))
        return file.endswith(".py")


def _new_name(suite: str, old: Column, new: Column) -> str:
    """That of a new suite which has some of its tests; or else its old name."""
    added = (name for name in new.suites if name not in old.suites)
    return next((name for name in added if new.suites[name].keys() & old.suites[suite]), suite)


def _places_of(test: str) -> Iterator[str]:
    """A test's folders, file, classes and function, and then itself."""
    name = row_name(test)
    file = file_of(name)
    for joint in _JOINT.finditer(name):
        if not (joint[0] == "." and file.endswith(".py")):
            yield name[: joint.start()]
    yield from dict.fromkeys((name, test))


@dataclass
class _Turnover:
    """The tests that have left one group, and those that have come into it."""

    passes_gone: int = 0
    others_gone: int = 0
    passes_new: int = 0
    others_new: int = 0

    @property
    def is_for_the_worse(self) -> bool:
        if self.passes_new >= self.passes_gone or not self.others_new:
            return False
        return self.others_new > self.others_gone or not self.passes_new


def _badly_renamed(old: Column, new: Column, found: dict[Test, str]) -> list[Test]:
    """Those that may have got another name, under which they are skipped or fail.

    An empty set of parameters is such a case: pytest makes one skipped test of it.
    """
    before, after = _outcomes(old), _outcomes(new)
    if any(run.census for run in old.runs):  # or else all that is deselected would look new
        before, after = _deselected(old) | before, _deselected(new) | after
    group_of = _shared_groups(before, after)
    # A file that skips itself is new as a result, but its tests are accounted for.
    explained = {
        (suite, place)
        for suite, test in before
        for place in _places_of(test)
        if place != row_name(test)
    }
    doubted = {test for (_, test), doubt in found.items() if doubt}
    explained |= {(suite, test) for suite, test in after if test in doubted}  # in a renamed suite
    turnovers: dict[Group, _Turnover] = defaultdict(_Turnover)
    for test in before.keys() - after.keys():
        if not found.get(test):
            turnovers[group_of(test)].passes_gone += before[test]
            turnovers[group_of(test)].others_gone += not before[test]
    for test in after.keys() - before.keys() - explained:
        turnovers[group_of(test)].passes_new += after[test]
        turnovers[group_of(test)].others_new += not after[test]
    return [
        test for test in found if not found[test] and turnovers[group_of(test)].is_for_the_worse
    ]


def _outcomes(column: Column) -> dict[Test, bool]:
    """Whether each test passes."""
    return {(suite, test): result.status.is_good for suite, test, result in column.results()}


def _deselected(column: Column) -> dict[Test, bool]:
    """As tests that do not pass."""
    return {
        (suite, place): False
        for run in column.current_runs
        for suite, census in run.census.items()
        for place in census.deselected
    }


def _shared_groups(before: Iterable[Test], after: Iterable[Test]) -> Callable[[Test], Group]:
    """Make a function that gives the smallest group round a test that both sides have."""

    def groups(test: Test) -> tuple[Group, ...]:
        suite, name = test
        return (suite, file_of(name), row_name(name)), (suite, file_of(name)), (suite,)

    old, new = ({group for test in side for group in groups(test)} for side in (before, after))
    shared = old & new
    return lambda test: next((group for group in groups(test) if group in shared), ())

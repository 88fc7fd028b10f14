"""Joins the kept shards of a run, and makes a column of them, which compares like any other."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from kernelgrid.model.column import Column
from kernelgrid.model.facts import BUDGET, Facts
from kernelgrid.model.history_runs import PROVEN, KeptRun, Point
from kernelgrid.model.results import Result
from kernelgrid.model.runs import Run
from kernelgrid.model.timing import SPREAD, TIME
from kernelgrid.model.words import Proof


@dataclass(frozen=True)
class WholeRun:
    """One run of one environment, with all its shards that history has."""

    shards: tuple[KeptRun, ...]  # oldest first

    @property
    def run(self) -> Run:
        """The first shard's. Its id names the whole, since later shards may still arrive."""
        return self.shards[0].run

    @property
    def name(self) -> str:
        """As `diff` takes it."""
        return f"{self.run.env}@{self.run.id}"

    @functools.cached_property
    def heading(self) -> Column:
        """Its column, without the results."""
        return Column(tuple(shard.run for shard in reversed(self.shards)))

    @property
    def narrowing(self) -> str:
        """Why it has only some of its environment's tests; nothing, if it was to run them all."""
        if not self.heading.state.has_started:
            return ""
        if len(self.shards) < self.run.shard.count:
            return f"only {len(self.shards)} of {self.run.shard.count} shards"
        return "narrowed" if any(shard.run.is_partial for shard in self.shards) else ""

    def column(self) -> Column:
        """Where several shards have a result for one test, the worst stands."""
        suites: dict[str, dict[str, Result]] = defaultdict(dict)
        for shard in self.shards:
            for (suite, test), evidence in zip(shard.tests.keys, shard.evidence, strict=True):
                point, rival = shard.point((suite, test)), suites[suite].get(test)
                if point and (not rival or point.status.severity > rival.status.severity):
                    suites[suite][test] = _result(point, is_proven=evidence == PROVEN)
        return Column(self.heading.runs, dict(suites))


def _result(point: Point, *, is_proven: bool) -> Result:
    numbers = {BUDGET: point.budget, TIME: point.microseconds, SPREAD: point.spread}
    facts = Facts(
        {name: repr(value) for name, value in numbers.items() if value is not None},
        evidence=point.evidence,
        proof=Proof.PROCESS if is_proven else None,  # history keeps only whether there was one
    )
    return Result(
        point.status,
        seconds=point.seconds,
        facts=facts,
        run=point.run,
        listed_status=point.listed_status,
        is_quarantined=point.is_quarantined,
    )


def whole_runs(kept: Iterable[KeptRun]) -> list[WholeRun]:
    """From one environment's kept runs, oldest first.

    Shards share no id. They belong together if they split the same source in the same way, until
    one of their numbers comes again.
    """
    groups: list[dict[int, KeptRun]] = []
    latest: dict[object, dict[int, KeptRun]] = {}
    for one in kept:
        split, number = _split(one.run), one.run.shard.number
        if split not in latest or number in latest[split]:
            latest[split] = {}
            groups.append(latest[split])
        latest[split][number] = one
    return [WholeRun(tuple(group.values())) for group in groups]


def _split(run: Run) -> object:
    return run.source, run.shard.count


def standing_run(kept: Sequence[KeptRun]) -> WholeRun:
    """Of one commit's kept runs, the one that speaks for it. They come oldest first.

    That is the latest, but one without edits comes first, and then one that was not narrowed.
    A shard that was run again replaces its earlier run.
    """
    kept = [one for one in kept if not one.run.edits] or kept
    kept = [one for one in kept if one.run.source == kept[-1].run.source]
    kept = [one for one in kept if not one.run.is_partial] or kept
    splits: dict[int, dict[int, KeptRun]] = defaultdict(dict)
    for one in reversed(kept):
        splits[one.run.shard.count].setdefault(one.run.shard.number, one)
    complete = [shards for count, shards in splits.items() if len(shards) == count]
    shards, *_ = complete or splits.values()
    return WholeRun(tuple(reversed(shards.values())))

"""Which runs a history keeps. The answer depends on the runs alone, not on how they came."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from fractions import Fraction

from kernelgrid.model.history import chronology
from kernelgrid.model.history_runs import STATUS_LETTERS, KeptRun
from kernelgrid.model.runs import Run
from kernelgrid.model.shards import Shard
from kernelgrid.model.test_ids import WHOLE_SUITE
from kernelgrid.model.words import State, Status

_GRACE = timedelta(days=90)  # for an environment that has left matrix.toml


@dataclass(frozen=True)
class Bound:
    most: int  # runs for each environment. A shard counts as its share of one
    envs: Collection[str] | None = None  # those that are still in use, if that is known

    def keeps(self, runs: Mapping[str, KeptRun]) -> dict[str, KeptRun]:
        """The latest `most` whole runs of a commit, and half as many others.

        The two kinds are counted apart, or a day of narrowed reruns would push out all else.
        """
        kept = {}
        counts: dict[tuple[str, bool], Fraction] = defaultdict(Fraction)
        in_use = self._in_use(one.run for one in runs.values())
        for name in sorted(runs, key=lambda name: chronology(runs[name].run), reverse=True):
            run = runs[name].run
            is_whole = run.ran_all_selected and not run.edits
            room = self.most if is_whole else (self.most + 1) // 2
            if run.env in in_use and counts[run.env, is_whole] < room:
                kept[name] = runs[name]
                counts[run.env, is_whole] += Fraction(1, run.shard.count)
        return kept

    def _in_use(self, runs: Iterable[Run]) -> set[str]:
        recently = (datetime.now(timezone.utc) - _GRACE).isoformat()
        return {
            run.env
            for run in runs
            if self.envs is None or run.env in self.envs or run.started > recently
        }


def identity(run: Run) -> tuple[str, str, Shard]:
    return run.env, run.id, run.shard


def one_of_each_run(accounts: Mapping[str, KeptRun]) -> dict[str, KeptRun]:
    """By file name. A run may be known twice: from its own record, and from its XML."""
    rivals = defaultdict(list)
    for name, one in accounts.items():
        rivals[identity(one.run)].append(name)
    best = (
        max(names, key=lambda name: (worth(accounts[name]), name)) if names[1:] else names[0]
        for names in rivals.values()
    )
    return {name: accounts[name] for name in best}


def worth(account: KeptRun) -> tuple[bool, int, str]:
    """Of two accounts of one run, the fuller has the greater worth."""
    missing = STATUS_LETTERS[Status.MISSING]
    known = sum(
        letter != missing and test != WHOLE_SUITE
        for (_, test), letter in zip(account.tests.keys, account.statuses, strict=True)
    )
    return account.run.state is not State.INTERRUPTED, known, account.run.started

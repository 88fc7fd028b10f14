"""Finds the kept runs that a user means by a run's id or a commit."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable

from kernelgrid.base.errors import UsageError
from kernelgrid.base.wording import abbreviate, at_most
from kernelgrid.matrix.run_changes import day
from kernelgrid.matrix.whole_runs import WholeRun, standing_run, whole_runs
from kernelgrid.model.history import History
from kernelgrid.model.history_runs import KeptRun
from kernelgrid.model.words import State

_SHORTEST = 4  # characters of an id or a commit, as in git
_MOST_LISTED = 15
_DIRTY = "-dirty"
_HASH = re.compile("[0-9a-f]+")


def runs_with_id(history: History, envs: Iterable[str], start: str) -> dict[str, WholeRun]:
    """By environment. The id of any shard, or the start of one, names its whole run."""
    runs = [whole for env in envs for whole in whole_runs(history.table(env).kept)]
    found = _only_one(start, {shard.run.id for whole in runs for shard in whole.shards}, "runs")
    return {
        whole.run.env: whole
        for whole in runs
        if any(shard.run.id == found for shard in whole.shards)
    }


def runs_at_commit(history: History, envs: Iterable[str], start: str) -> dict[str, WholeRun]:
    """By environment. `start` may be shorter or longer than the hash that the runs recorded."""
    commits = by_commit(history, envs)
    wants_edits, start = start.endswith(_DIRTY), start.removesuffix(_DIRTY).lower()
    if _HASH.fullmatch(start):
        start = next((one for one in commits if start.startswith(one)), start)
    kept = commits.get(_only_one(start, set(commits), "commits") or "", {})
    if wants_edits:
        kept = {env: [one for one in runs if one.run.edits] for env, runs in kept.items()}
    return {env: standing_run(runs) for env, runs in kept.items() if runs}


def by_commit(history: History, envs: Iterable[str]) -> dict[str, dict[str, list[KeptRun]]]:
    """The kept runs of each commit and environment, with edits or without."""
    commits: dict[str, dict[str, list[KeptRun]]] = defaultdict(lambda: defaultdict(list))
    for env in envs:
        for one in history.table(env).kept:
            if one.run.commit:
                commits[one.run.commit.removesuffix(_DIRTY)][env].append(one)
    return dict(commits)


def _only_one(start: str, names: set[str], plural_noun: str) -> str | None:
    if start in names:
        return start
    found = sorted(name for name in names if len(start) >= _SHORTEST and name.startswith(start))
    if len(found) > 1:
        raise UsageError(f"{start} is the start of several {plural_noun}: {abbreviate(found, 5)}.")
    return found[0] if found else None


def listing(history: History, envs: Iterable[str]) -> str:
    """The latest kept runs, a line each."""
    runs = [whole for env in envs for whole in whole_runs(history.table(env).kept)]
    runs.sort(key=lambda whole: whole.run.started, reverse=True)
    return "\n".join(f"  {line}" for line in at_most(list(map(describe, runs)), _MOST_LISTED))


def describe(whole: WholeRun) -> str:
    """Such as "cpu@0a1b2c3d4e5f: 9f8e7d6c5b4a, 2026-01-02 04:23 UTC, triton 3.6.0"."""
    run = whole.run
    facts = [run.source_name, day(run), *run.sdk_versions, caveat(whole)]
    return f"{whole.name}: {', '.join(filter(None, facts))}"


def caveat(whole: WholeRun) -> str:
    """What sets it apart from a run of all tests, if anything does."""
    state = whole.heading.state
    return whole.narrowing if state is State.RAN else state.words

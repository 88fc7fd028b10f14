"""What follows from how long tests took before: the shards, the order, and who gets workers."""

from __future__ import annotations

import collections
import math
from pathlib import Path

from kernelgrid.config.project import Project
from kernelgrid.model.column import Column, absent_column
from kernelgrid.model.shards import Shard, Share
from kernelgrid.model.test_ids import WHOLE_SUITE, full_name
from kernelgrid.storage import matrix_json

# Seconds of tests that xdist's workers must have to share before they pay: once, and per test.
_WORKERS_START, _WORKERS_EACH = 20, 0.002


def recorded(path: Path | None, env: str) -> Column:
    """The environment's column in a matrix.json; an empty one, if there is none."""
    columns = matrix_json.load(path).columns if path else {}
    return columns.get(env) or absent_column(env)


def share_of(shard: Shard, project: Project, timings: Column) -> Share:
    if shard.count == 1:
        return Share()
    suites = project.suites_of(timings.name)
    units: dict[str, float] = collections.defaultdict(float)
    for suite, test, result in timings.results():
        if suite in suites:
            unit = WHOLE_SUITE if project.suites[suite].command else test  # which cannot be split
            units[full_name(suite, unit)] += result.seconds
    return Share.balanced(shard, units)


def seconds(timings: Column, suite: str) -> float:
    """A suite that has never run may take any time."""
    tests = timings.suites.get(suite)
    return math.inf if tests is None else sum(result.seconds for result in tests.values())


def may_have_workers(timings: Column, suite: str) -> bool:
    """Whether a suite that asks for no workers gets some: only if its last run was slow and clean.

    A failure in such workers has to be confirmed without them, which would undo the gain.
    """
    results = timings.suites.get(suite, {}).values()
    if not results or any(result.status.is_bad for result in results):
        return False
    return seconds(timings, suite) >= _WORKERS_START + len(results) * _WORKERS_EACH

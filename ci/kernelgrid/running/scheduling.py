"""What follows from how long tests took before: the shards, the order, and who gets workers."""

from __future__ import annotations

import collections
import math
from pathlib import Path

from kernelgrid.config.project import Project
from kernelgrid.model.results import WHOLE_SUITE, Column
from kernelgrid.model.shards import Shard

# Seconds of tests that xdist's workers must have to share before they pay: once, and per test.
_WORKERS_START, _WORKERS_EACH = 20, 0.002


def recorded(path: Path | None, env: str) -> Column:
    """The environment's column in a matrix.json; an empty one, if there is none."""
    if not path:
        return Column(env)
    from kernelgrid.storage import matrix_json as matrix_file

    return matrix_file.load(path).columns.get(env, Column(env))


def balanced(shard: Shard, project: Project, record: Column) -> Shard:
    units: dict[str, float] = collections.defaultdict(float)
    for suite, test, result in record.results() if shard.count > 1 else ():
        if suite in project.suites_of(record.name):
            unit = WHOLE_SUITE if project.suites[suite].command else test  # which cannot be split
            units[f"{suite}::{unit}"] += result.seconds
    return shard.balanced(units)


def seconds(record: Column, suite: str) -> float:
    """A suite that has never run may take any time."""
    tests = record.suites.get(suite)
    return math.inf if tests is None else sum(result.seconds for result in tests.values())


def is_worth_workers(record: Column, suite: str) -> bool:
    count = len(record.suites.get(suite, ()))
    return seconds(record, suite) >= _WORKERS_START + count * _WORKERS_EACH

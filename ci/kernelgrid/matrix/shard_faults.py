"""What is wrong with a column's shards as a set."""

from __future__ import annotations

from kernelgrid.model.column import Column
from kernelgrid.model.results import Result
from kernelgrid.model.runs import latest_of_each_shard
from kernelgrid.model.shards import Shard
from kernelgrid.model.words import Status


def shard_faults(column: Column) -> dict[str, Result]:
    """For the latest split, even if single tests have been run since."""
    started = [run for run in column.runs if run.shard.count > 1 and run.state.has_started]
    if not started:
        return {}
    count = started[0].shard.count
    shards = latest_of_each_shard(started, count)
    faults: dict[str, tuple[Status, str]] = {}
    for shard in (Shard(number, count) for number in range(1, count + 1)):
        if all(run.shard != shard for run in shards):
            faults[f"shard {shard}"] = Status.MISSING, f"shard {shard} has not reported any results"
    if len({run.split for run in shards if run.split}) > 1:
        message = "the shards were split by different durations, so some tests ran in none"
        faults["split"] = Status.ERROR, message
    full = [run for run in shards if run.ran_all_selected and run.source == shards[0].source]
    if any(full[0].cases.conflict_with(run.cases) for run in full):
        message = (
            "the shards found different cases, or the same in another order, so some ran in none. "
            "Sort cases that come from a set, and seed random ones."
        )
        faults["cases"] = Status.ERROR, message
    sdks = sorted({", ".join(run.sdk_versions) for run in shards if run.sdk_versions})
    if len(sdks) > 1:
        faults["versions"] = Status.ERROR, f"the shards differ: {' against '.join(sdks)}"
    return {name: Result(*fault, run=column.last_run) for name, fault in faults.items()}

"""Computes a column for each environment from the records of its runs, whatever their order."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from kernelgrid.base.wording import natural
from kernelgrid.matrix.shard_faults import shard_faults
from kernelgrid.model.column import Column
from kernelgrid.model.results import Record, Result, Suites
from kernelgrid.model.runs import Run, full_set, latest_of_each_shard
from kernelgrid.model.shards import Shard
from kernelgrid.model.test_ids import ARGUMENTS, SHARDS_SUITE, WHOLE_SUITE
from kernelgrid.model.words import Evidence, State, Status

_LOST = "the run wrote a file for this suite, but it is not here"


def merge(records: Iterable[Record]) -> dict[str, Column]:
    by_env: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        by_env[record.run.env].append(record)
    columns = (_with_shard_faults(column_of(records)) for records in by_env.values())
    return {column.name: column for column in in_order(columns)}


def in_order(columns: Iterable[Column]) -> list[Column]:
    """Grouped by vendor, and ordered by version. Those that run nothing come last."""

    def key(column: Column) -> tuple[object, ...]:
        runs_nothing = column.evidence is Evidence.COMPILE_ONLY
        return runs_nothing, natural(column.group), natural(column.name), column.name

    return sorted(columns, key=key)


def column_of(parts: Iterable[Record]) -> Column:
    """From the records, or parts of records, of one environment."""
    records = whole_records(parts)
    superseded = superseded_runs([record.run for record in records])
    records = [record for record in records if record.run not in superseded]
    left_out = _in_another_setup([record.run for record in records])
    records = [record for record in records if record.run not in left_out]
    heading = Column(tuple(record.run for record in records))
    suites = _standing_results(records, heading)
    column = Column(_runs_that_matter(heading.runs, suites), suites, tuple(left_out))
    return _with_outdated_marks(column)


def whole_records(parts: Iterable[Record]) -> list[Record]:
    """One record for each run, newest first. A suite whose file is lost becomes `missing`."""
    by_run: dict[tuple[str, Shard], list[Record]] = defaultdict(list)
    for part in parts:
        by_run[part.run.id, part.run.shard].append(part)
    records = map(_join_parts, by_run.values())
    return sorted(records, key=lambda record: _recency(record.run), reverse=True)


def _recency(run: Run) -> tuple[object, ...]:
    """Of two accounts of one run, the one in which it has not finished is believed."""
    return run.started, run.state is not State.RAN, run.id, run.setup, run.evidence, repr(run)


def _join_parts(parts: Sequence[Record]) -> Record:
    # A merged file's "never reported" has no id, and nor have another tool's results.
    reported = [part.run for part in parts if part.run.state is not State.ABSENT]
    run = max(reported or [part.run for part in parts], key=_recency)
    sources: dict[str, list[Mapping[str, Result]]] = defaultdict(list)
    for part in parts:
        for suite, results in part.with_run(run).suites.items():
            sources[suite].append(results)
    for suite in {suite for part in parts for suite in part.listed} - {*sources, SHARDS_SUITE}:
        sources[suite].append({WHOLE_SUITE: Result(Status.MISSING, _LOST, run=run)})
    order = dict(sorted(pair for part in parts for pair in part.order.items()))
    return Record(
        run, {suite: _worst_of_each(found) for suite, found in sources.items()}, (), order
    )


def _worst_of_each(sources: list[Mapping[str, Result]]) -> Mapping[str, Result]:
    if len(sources) == 1:
        return sources[0]
    results: dict[str, Result] = {}
    for source in sources:
        for test, result in source.items():
            results[test] = _worse(results[test], result) if test in results else result
    return dict(sorted(results.items()))


def _worse(one: Result, other: Result) -> Result:
    if one.status is not other.status:
        return max(one, other, key=lambda result: result.status.severity)
    return max(one, other, key=repr)  # so that the order of the files decides nothing


def superseded_runs(runs: Sequence[Run]) -> list[Run]:
    """Those that later runs have replaced in full, with the tests split in another way."""
    full = full_set(run for run in runs if run.id)
    if not full:
        return []
    start = min(run.started for run in full)
    count = full[0].shard.count
    return [run for run in runs if run.id and run.shard.count != count and run.started < start]


def _in_another_setup(runs: Sequence[Run]) -> list[Run]:
    """Machines may differ, so each shard of the latest split has a set-up of its own."""
    started = [run for run in runs if run.setup and run.state.has_started]
    if not started:
        return []
    setups = {run.shard: run.setup for run in latest_of_each_shard(started, started[0].shard.count)}
    return [run for run in started if run.setup != setups.get(run.shard, started[0].setup)]


def _standing_results(records: Sequence[Record], heading: Column) -> Suites:
    sources: dict[str, list[Mapping[str, Result]]] = defaultdict(list)
    for record in reversed(records):
        for suite, results in record.suites.items():
            sources[suite].append(results)
    orders = {suite: order for record in reversed(records) for suite, order in record.order.items()}
    return {
        suite: results
        for suite in sorted(sources)
        if (results := _standing_in_suite(sources[suite], orders.get(suite, ()), heading))
    }


def _standing_in_suite(
    sources: Sequence[Mapping[str, Result]], order: Sequence[str], heading: Column
) -> Mapping[str, Result]:
    """`sources` has the oldest first."""
    if len(sources) == 1 and not order and ARGUMENTS not in sources[0]:
        return sources[0]
    standing: dict[str, Result] = {}
    for results in sources:
        for test, result in results.items():
            if test in standing:
                standing[test] = _standing(standing[test], result, heading)
            elif test != ARGUMENTS or not heading.is_earlier(result):
                standing[test] = result
    return {test: standing[test] for test in (*order, *standing) if test in standing}


def _standing(older: Result, newer: Result, heading: Column) -> Result:
    """A later run's result replaces an earlier one's. Shards and other tools' files are peers."""
    if not heading.is_earlier(older):
        return _worse(older, newer)
    if newer.status is Status.MISSING and older.status.is_bad and older.status.has_run:
        return older  # a run that never came to a test does not erase its failure
    return newer


def _runs_that_matter(runs: Sequence[Run], suites: Suites) -> tuple[Run, ...]:
    """Those with results; and for each shard the last run, the last to start, and the last full."""
    with_results = {result.run.id for results in suites.values() for result in results.values()}
    kept: list[Run] = []
    seen: set[tuple[Shard, str]] = set()
    for run in runs:
        roles = {(run.shard, "last")} if run.id or run is runs[0] else set()
        if run.id and run.state.has_started:
            roles.add((run.shard, "started"))
        if run.id and run.is_full:
            roles.add((run.shard, "full"))
        if roles - seen or run.id in with_results:
            kept.append(run)
        seen |= roles
    return tuple(kept)


def _with_outdated_marks(column: Column) -> Column:
    def marked(suite: str, result: Result) -> Result:
        if column.leaves_out(suite) and column.is_earlier(result):
            return result.as_not_selected()
        is_of_other_source = result.run.id and result.run.source != column.last_run.source
        if is_of_other_source or column.was_prevented(suite, result):
            return replace(result, is_outdated=True)
        return result

    if len(column.runs) == 1:
        return column
    suites = {
        suite: {test: marked(suite, result) for test, result in results.items()}
        for suite, results in column.suites.items()
    }
    return replace(column, suites=suites)


def _with_shard_faults(column: Column) -> Column:
    faults = {**column.suites.get(SHARDS_SUITE, {}), **shard_faults(column)}
    if not faults or column.state is State.NOT_SELECTED:
        return column
    return replace(column, suites=dict(sorted({**column.suites, SHARDS_SUITE: faults}.items())))

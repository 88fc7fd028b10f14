"""Gives what was not selected its last results, and says so in words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from kernelgrid.base.wording import age
from kernelgrid.model.column import Column
from kernelgrid.model.results import Result
from kernelgrid.model.runs import Run
from kernelgrid.model.shards import Shard
from kernelgrid.model.test_ids import SHARDS_SUITE
from kernelgrid.model.words import State

Columns = Mapping[str, Column]


def not_selected(column: Column, reason: str, run_id: str, started: str) -> Column:
    """The column after a run that left all of it out."""
    last = column.last_run
    run = Run(
        column.name,
        run_id,
        started,
        state=State.NOT_SELECTED,
        reason=reason,
        evidence=last.evidence,
        vendor=last.vendor,
    )
    return _filled_in(Column((run,)), column)


def with_last_results(columns: Columns, baseline: Columns) -> dict[str, Column]:
    """Fill in the suites that a column left out, and has no results of its own for."""
    return {
        name: _filled_in(column, baseline[name]) if name in baseline else column
        for name, column in columns.items()
    }


def _filled_in(column: Column, earlier: Column) -> Column:
    runs: dict[str, Run] = {}

    def borrowed(result: Result) -> Result:
        if result.run.id not in runs:
            # Such a run must not stand in for a lost shard, nor be left out for its set-up.
            runs[result.run.id] = replace(result.run, shard=Shard(), is_partial=True, setup="")
        return replace(result, run=runs[result.run.id]).as_not_selected()

    suites: dict[str, Mapping[str, Result]] = {
        suite: {test: borrowed(result) for test, result in results.items()}
        for suite, results in earlier.suites.items()
        if column.leaves_out(suite) and suite not in (*column.suites, SHARDS_SUITE)
    }
    if not suites:
        return column
    known = {run.id for run in column.runs}
    added = [run for run in runs.values() if run.id not in known]
    added.sort(key=lambda run: run.started, reverse=True)
    suites |= column.suites
    return replace(column, runs=(*column.runs, *added), suites=dict(sorted(suites.items())))


def notes(column: Column) -> Iterator[str]:
    """What a column left out, each with its last results and their age."""
    if column.state is State.NOT_SELECTED:
        yield _last([result for _, _, result in column.results()])
        return
    for suite in column.last_run.not_selected:
        last = _last(column.suites.get(suite, {}).values())
        yield f"{suite} is not selected, since the change touches none of its paths; {last}"


def _last(results: Iterable[Result]) -> str:
    results = list(results)
    if not results:
        return "no earlier result"
    oldest = min((result.run for result in results), key=lambda run: run.started)
    facts = [count(results), age(oldest.started), oldest.commit and f"at {oldest.commit}"]
    return f"last result: {', '.join(filter(None, facts))}"


def count(results: Iterable[Result]) -> str:
    """Such as "1 failed, 7 passed"."""
    counts = Counter(result.status for result in results)
    worst_first = sorted(counts, key=lambda status: -status.severity)
    return ", ".join(f"{counts[status]} {status}" for status in worst_first)

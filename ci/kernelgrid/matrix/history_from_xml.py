"""The runs that JUnit XML tells of, as history keeps them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from kernelgrid.base.files import digest
from kernelgrid.matrix.merge import whole_records
from kernelgrid.model.history_runs import KeptRun
from kernelgrid.model.results import Record
from kernelgrid.model.words import State


def is_worth_keeping(record: Record) -> bool:
    """A run is, if it has a result or says why it could not start."""
    state = record.run.state
    return any(record.suites.values()) or not (
        state.has_started or state in (State.ABSENT, State.NOT_SELECTED)
    )


def runs_in(records: Iterable[Record]) -> Iterator[KeptRun]:
    by_env = defaultdict(list)
    for record in records:
        by_env[record.run.env].append(record)
    for parts in by_env.values():
        if any(part.run.id for part in parts):
            yield from _ours([part for part in parts if part.run.id and part.run.started])
        elif any(part.dated for part in parts):
            yield _another_tools(parts)


def _ours(parts: Sequence[Record]) -> Iterator[KeptRun]:
    """A narrowed run takes some results out of the files of earlier runs, which leaves a part."""
    wrote_its_files = {part.run.id for part in parts if part.listed}
    narrowed_shards = set()
    for record in filter(is_worth_keeping, whole_records(parts)):
        kept, run = KeptRun.of(record), record.run
        if run.shard in narrowed_shards and run.id not in wrote_its_files:
            kept = replace(kept, run=replace(run, is_partial=True))
        if record.suites and not run.is_full:
            narrowed_shards.add(run.shard)
        yield kept


def _another_tools(parts: Sequence[Record]) -> KeptRun:
    """All files of the column are one run, of an unknown commit. Its results make its id."""
    kept = KeptRun.of(whole_records(parts)[0])
    dates = [part.dated for part in parts if part.dated]
    stated = sorted({date.time for date in dates if date.is_stated})
    numbers = [one.tobytes().hex() for one in kept.numbers.values()]
    run_id = digest(stated, kept.tests.digest, kept.statuses, numbers)[:12]
    started = max(stated or [date.time for date in dates])
    return replace(kept, run=replace(kept.run, id=run_id, started=started))

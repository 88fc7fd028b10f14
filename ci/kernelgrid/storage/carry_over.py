"""Which results of earlier runs outlast a run."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from kernelgrid.model.results import Record, Result
from kernelgrid.model.test_ids import ARGUMENTS, WHOLE_SUITE
from kernelgrid.model.words import Status
from kernelgrid.protocol.ledger import RunLedger, SuiteLedger


def outlasting(earlier: Iterable[Record], record: Record, ledger: RunLedger) -> list[Record]:
    """The `earlier` records, without what `record` replaces or shows to exist no longer."""
    kept = []
    for old in earlier:
        suites = {}
        for suite, results in old.suites.items():
            gone = {ARGUMENTS, *_gone(suite, results, record, ledger)}
            suites[suite] = {test: result for test, result in results.items() if test not in gone}
        order = {suite: tuple(results) for suite, results in old.suites.items()} | dict(old.order)
        kept.append(Record(old.run, suites, order={} if record.run.is_full else order))
    return kept


def as_partial_if_outlasted(record: Record, stored: Iterable[Record], ledger: RunLedger) -> Record:
    """PYTEST_ADDOPTS may always be set, so it counts only if stored tests were left out."""
    if not record.run.is_full or record.run.shard.count > 1:
        return record
    for old in stored:
        for suite, results in old.suites.items():
            if results.keys() - {ARGUMENTS, *_gone(suite, results, record, ledger)}:
                scope = ledger.suites[suite].scope
                if scope and scope.is_narrowed:
                    return record.with_run(replace(record.run, is_partial=True))
    return record


def _gone(suite: str, earlier: Collection[str], record: Record, ledger: RunLedger) -> Iterable[str]:
    if not record.run.state.has_started:
        return ()
    if suite not in record.suites:
        # A command may have fallen to another shard.
        return earlier if record.run.is_full or suite not in ledger.opened.declared else ()
    results = record.suites[suite]
    replaced = [test for test, result in results.items() if result.status is not Status.MISSING]
    return [*replaced, *_no_longer_there(earlier, results, ledger.suites[suite])]


def _no_longer_there(
    earlier: Collection[str], results: Mapping[str, Result], suite: SuiteLedger
) -> Iterable[str]:
    if suite.scope:
        is_empty_shard = not results and not suite.scope.is_narrowed
        return suite.scope.gone(earlier, results) if is_empty_shard or not suite.ran_nothing else ()
    # A command, whose rows are all its tests if it came to its end; or a pytest that never began.
    fault = results.get(WHOLE_SUITE)
    if suite.ran_nothing or (fault and fault.status.is_bad):
        return ()
    return set(earlier).difference(results)

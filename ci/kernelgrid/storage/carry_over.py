"""Which results of earlier runs outlast a run that left some tests out."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from kernelgrid.model.results import SHARDS_SUITE, WHOLE_SUITE, WRONG_USAGE, Column, Result
from kernelgrid.protocol.journal import Ledger


def with_earlier_results(
    column: Column, earlier: Column | None, keep: list[str], narrowed: Mapping[str, Ledger]
) -> Column:
    """`keep` names the suites that may stay; `narrowed` has those that ran only chosen tests."""
    if not earlier or column.state not in ("ran", "interrupted"):
        return column
    if not column.setup:  # interrupted before it had an environment
        column = replace(column, setup=earlier.setup, versions=earlier.versions, sdk=earlier.sdk)
    if earlier.setup != column.setup:
        return column
    suites = {}
    for suite in (*keep, SHARDS_SUITE) if column.partial and not column.shards else keep:
        old, new = earlier.suites.get(suite, {}), column.suites.get(suite)
        if new is None:
            suites[suite] = old
        elif suite in narrowed:
            kept = _untouched(old, new, narrowed[suite])
            suites[suite] = {t: r for t, r in (old | new).items() if t in kept or t in new}
        else:
            suites[suite] = new
    suites = {suite: tests for suite, tests in suites.items() if tests}
    return replace(column, suites=suites, partial="" if earlier.is_whole else column.partial)


def _untouched(old: dict[str, Result], new: dict[str, Result], ledger: Ledger) -> set[str]:
    """The tests that a narrowed run left out, as opposed to those that no longer exist."""
    seen = {test.partition("::")[0] for test in (*new, *ledger.deselected)}
    kept = {
        test
        for test in old.keys() - {WHOLE_SUITE}
        if test in ledger.deselected
        or test.partition("::")[0] in ledger.deselected
        or not (ledger.saw_every_file or test.partition("::")[0] in seen)
    }
    # A fault of the whole suite stands until the whole suite has run again.
    if kept and WHOLE_SUITE in old and WRONG_USAGE not in old[WHOLE_SUITE].properties:
        kept.add(WHOLE_SUITE)
    return kept

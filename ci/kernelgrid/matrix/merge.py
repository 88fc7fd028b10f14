"""Merges what many files say into one column per environment, whatever their order."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from kernelgrid.matrix.matrix import natural, sdk_versions
from kernelgrid.model.results import SHARDS_SUITE, WHOLE_SUITE, Column, Result

Suites = dict[str, dict[str, Result]]


def merge(parts: Iterable[Column]) -> dict[str, Column]:
    by_name: dict[str, list[Column]] = defaultdict(list)
    for part in parts:
        by_name[part.name].append(part)
    columns = [_column(parts) for parts in by_name.values()]
    return {column.name: column for column in in_order(columns)}


def in_order(columns: Iterable[Column]) -> list[Column]:
    """Grouped by vendor, and ordered by version. Those that run nothing come last."""
    return sorted(
        columns,
        key=lambda c: (c.evidence == "compile-only", natural(c.group), natural(c.name), c.name),
    )


def _column(parts: list[Column]) -> Column:
    parts.sort(key=lambda p: (p.started, p.state != "ran", p.run, p.evidence), reverse=True)
    ours = [part for part in parts if part.run]
    foreign = [part for part in parts if not part.run]
    by_shard: dict[tuple[str, ...], list[Column]] = defaultdict(list)
    for part in ours:
        if _shard_count(part) == _shard_count(ours[0]):
            by_shard[tuple(part.shards)].append(part)
    shards = [_latest(parts) for parts in by_shard.values()]
    column = _join_shards(shards) if _shard_count(parts[0]) else (shards or foreign)[0]
    column = replace(column, suites=_combine([column, *foreign] if ours else foreign, _worse))
    if len(ours) > sum(map(len, by_shard.values())):
        _add_reason(column, "an earlier run in another number of shards is left out")

    if ours and any(result.good for part in foreign for _, _, result in part.results()):
        column.evidence = "unverified"
    if column.evidence == "device":
        ran = [r for _, _, r in column.results() if r.status not in ("skipped", "unsupported")]
        if ran and all(column.evidence_of(result) == "host" for result in ran):
            column.evidence = "host"  # nothing touched the device
    return column


def _latest(parts: list[Column]) -> Column:
    """From the runs of one shard, newest first: a later run's result replaces an earlier one's."""
    head = parts[0]
    same = [part for part in parts if not head.setup or part.setup in ("", head.setup)]
    column = replace(
        head,
        suites=_combine(same, lambda new, old: _worse(new, old) if new.run == old.run else new),
    )
    for suite in sorted(set(head.listed) - set(column.suites) - {SHARDS_SUITE}):
        lost = Result("missing", "the run wrote a file for this suite, but it is not here")
        column.suites[suite] = {WHOLE_SUITE: replace(lost, run=head.run)}
    if len(same) < len(parts):
        _add_reason(column, "an earlier run in another set-up is left out")
    return column


def _combine(parts: Sequence[Column], choose: Callable[[Result, Result], Result]) -> Suites:
    sources: dict[str, list[dict[str, Result]]] = defaultdict(list)
    for part in parts:
        for suite, tests in part.suites.items():
            sources[suite].append(tests)
    suites: Suites = {}
    for suite, (tests, *others) in sorted(sources.items()):
        if others:
            tests = dict(tests)
            for test, result in (pair for other in others for pair in other.items()):
                tests[test] = choose(tests[test], result) if test in tests else result
            tests = {test: tests[test] for test in sorted(tests)}
        suites[suite] = tests
    return suites


def _worse(a: Result, b: Result) -> Result:
    return max(a, b, key=lambda result: (result.severity, repr(result)))


def _shard_count(column: Column) -> int:
    return max((int(shard.partition("/")[2]) for shard in column.shards), default=0)


def _join_shards(shards: list[Column]) -> Column:
    """`shards` is newest first."""
    ran = [shard for shard in shards if shard.state in ("ran", "interrupted")]
    troubled = [shard for shard in shards if shard.state != "ran"]
    if not ran:
        return shards[0]

    def distinct(field: str) -> list[str]:
        values = (value for shard in ran for value in getattr(shard, field).split(" / "))
        return sorted(set(filter(None, values)))

    column = replace(
        ran[0],
        state=troubled[0].state if troubled else "ran",
        reason="; ".join(dict.fromkeys(filter(None, (shard.reason for shard in shards)))),
        shards={shard: run for part in reversed(ran) for shard, run in part.shards.items()},
        suites=_combine(ran, _worse),
    )
    vars(column).update({f: " / ".join(distinct(f)) for f in ("chip", "driver", "commit", "split")})
    if "unverified" in distinct("evidence"):
        column.evidence = "unverified"

    count = _shard_count(column)
    faults = {
        f"shard {shard}": Result("missing", f"shard {shard} has not reported any results")
        for shard in (f"{number}/{count}" for number in range(1, count + 1))
        if shard not in column.shards
    }
    earlier = column.suites.pop(SHARDS_SUITE, {})  # from a merged file
    faults |= {name: fault for name, fault in earlier.items() if fault.status != "missing"}
    if len(distinct("split")) > 1:
        message = "the shards were split by different durations, so some tests ran in none"
        faults["split"] = Result("error", message)
    if len(sdks := sorted({", ".join(sdk_versions(shard)) for shard in ran} - {""})) > 1:
        faults["versions"] = Result("error", f"the shards differ: {' against '.join(sdks)}")
    if faults:
        column.suites[SHARDS_SUITE] = {n: replace(f, run=column.run) for n, f in faults.items()}
        column.suites = dict(sorted(column.suites.items()))
    return column


def _add_reason(column: Column, reason: str) -> None:
    column.reason = "; ".join(dict.fromkeys(filter(None, [*column.reason.split("; "), reason])))

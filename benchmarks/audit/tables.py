"""The audit's findings, as Markdown tables."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence

from benchmarks.audit.trying import Finding, Kind


def headline(findings: Sequence[Finding], seeds: int, library_seeds: int) -> str:
    bugs, variants, theirs = (_only(kind, findings) for kind in Kind)
    rows = [("The suites", _caught(bugs), _alarms(variants, seeds))]
    for column in dict.fromkeys(finding.name for finding in theirs):
        kernels = [finding for finding in theirs if finding.name == column]
        rows.append((f"The suites, on `{column}`", "", _alarms(kernels, library_seeds)))
    checked = [bug for bug in bugs if bug.fixed_rejects is not None]
    caught, rejected = (sum(bool(f.fixed_rejects) for f in some) for some in (bugs, variants))
    rows.append(("Fixed tolerances", f"{caught} of {len(checked)}", f"{rejected}, with one seed"))
    return _table(("", "Bugs caught", "False alarms"), rows)


def by_op(findings: Sequence[Finding]) -> str:
    ops = dict.fromkeys(finding.op for finding in findings)
    header = ("Op", "Bugs caught", "By fixed tolerances", "Correct variants", "Libraries")
    return _table(header, (_row_of([f for f in findings if f.op == op]) for op in ops))


def _row_of(findings: Sequence[Finding]) -> tuple[str, ...]:
    bugs, variants, theirs = (_only(kind, findings) for kind in Kind)
    has_check = any(bug.fixed_rejects is not None for bug in bugs)
    return (
        f"`{findings[0].op}`",
        _caught(bugs),
        str(sum(bool(bug.fixed_rejects) for bug in bugs)) if has_check else "no check",
        f"{len(variants)}, at most {_used(variants)}",
        ", ".join(f"{finding.name} {_used([finding])}" for finding in theirs),
    )


def details(findings: Sequence[Finding]) -> Iterator[str]:
    """Yield a table with a row for each bug, and one with a row for each correct kernel."""
    caught = {True: "caught", False: "missed", None: "no check"}
    yield _table(
        ("Op", "Bug", "Tests that fail", "The first", "Fixed tolerances"),
        (
            (f.op, f.name, str(len(f.failures)), _first_failure(f), caught[f.fixed_rejects])
            for f in _only(Kind.BUG, findings)
        ),
    )
    rejected = {True: "rejected", False: "passed", None: "no check"}
    yield _table(
        ("Op", "Correct kernel", "Most budget used", "In", "Fixed tolerances"),
        (
            (f.op, f.name, _used([f]), f.worst[1], rejected[f.fixed_rejects])
            for f in findings
            if f.kind is not Kind.BUG
        ),
    )


def _only(kind: Kind, findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.kind is kind]


def _caught(bugs: Sequence[Finding]) -> str:
    survivors = sum(bug.is_wrong for bug in bugs)
    text = f"{len(bugs) - survivors} of {len(bugs)}"
    return f"{text}; **{survivors} SURVIVED**" if survivors else text


def _first_failure(bug: Finding) -> str:
    return bug.failures[0] if bug.failures else "**SURVIVED**"


def _alarms(correct: Sequence[Finding], seeds: int) -> str:
    alarms, verdicts = sum(len(f.failures) for f in correct), sum(f.verdicts for f in correct)
    return f"{alarms} in {verdicts:,} verdicts: {len(correct)} kernels x {seeds} seeds"


def _used(correct: Sequence[Finding]) -> str:
    if any(finding.is_wrong for finding in correct):
        return "**FALSE ALARM**"
    return f"{math.ceil(100 * max(finding.worst[0] for finding in correct))}%"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    first, *others = (f"| {' | '.join(row)} |".replace("|  |", "| |") for row in (header, *rows))
    return "\n".join([first, "|---" * len(header) + "|", *others])

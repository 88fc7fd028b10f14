"""The tables that `nox -s real-bugs` prints."""

from __future__ import annotations

from collections.abc import Sequence

from benchmarks.real_bugs.verdicts import Verdict

_GROUPS = {False: "Known beforehand", True: "Blind"}


def tables(verdicts: Sequence[Verdict]) -> str:
    groups = {
        title: some
        for is_blind, title in _GROUPS.items()
        if (some := [one for one in verdicts if one.bug.is_blind == is_blind])
    }
    lines = ["| Bugs | Caught | Fixed releases that pass |", "|---|---|---|"]
    lines += [_score(title, some) for title, some in groups.items()]
    for title, some in groups.items():
        lines += [
            "",
            f"| {title} | Fault | Affected | Fixed | Caught by |",
            "|---|---|---|---|---|",
        ]
        lines += map(_row, some)
    return "\n".join(lines)


def _score(title: str, verdicts: Sequence[Verdict]) -> str:
    caught = sum(bool(one.caught_by) for one in verdicts)
    clean = sum(not (one.fixed.failures or one.fixed.trouble) for one in verdicts)
    return f"| {title} | {caught} of {len(verdicts)} | {clean} of {len(verdicts)} |"


def _row(verdict: Verdict) -> str:
    bug = verdict.bug
    result = f"`{verdict.caught_by}`" if verdict.caught_by else "**missed**"
    if verdict.affected.trouble or verdict.fixed.trouble:
        result = "**not run**"
    return f"| [{bug.name}]({bug.url}) | {bug.fault} | {bug.affected} | {bug.fixed} | {result} |"

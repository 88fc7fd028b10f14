"""`kernelgrid expect`: works out what expected.toml should say after the last results."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from kernelgrid.base.errors import UsageError
from kernelgrid.base.text import matches
from kernelgrid.config import expected, expected_edit
from kernelgrid.config import toml as tomlfile
from kernelgrid.config.expected import Entry
from kernelgrid.config.project import Project
from kernelgrid.matrix.matrix import Finding, Matrix, row_name, some
from kernelgrid.model.known_failures import judge
from kernelgrid.model.results import GOOD, Column
from kernelgrid.views.console import show

_CAN_BE_KNOWN = ("failed", "error", "crashed", "timeout")


def expect(
    project: Project, matrix: Matrix, *, reason: str, when: str | None, envs: str, tests: str
) -> None:
    """`envs` and `tests` are patterns for the results to act on."""
    columns = [matrix.columns[name] for name in project.envs]
    findings = [
        finding
        for finding in matrix.failures
        if finding.column.name in project.envs
        and matches(envs, finding.column.name)
        and matches(tests, finding.name)
    ]
    if not any(column.suites for column in columns if matches(envs, column.name)):
        raise UsageError(f"no environment that matches {envs!r} has results. Run one first.")

    passes = [finding for finding in findings if finding.result.status == "xpassed"]
    replaced = {
        index: list(_narrowed(entry, columns, stale))
        for index, entry in enumerate(project.known)
        if (stale := [f for f in passes if entry.covers(f.column, f.name)])
    }
    unlisted = [finding for finding in findings if _is_unlisted(project, finding)]
    if unlisted and not reason.strip():
        raise UsageError(
            f"{len(unlisted)} failures are not listed: {some((f.name for f in unlisted), 3)}. "
            "Say why they fail with --reason, and pick among them with --env and --test."
        )
    added = [
        tomlfile.check(Entry, {**keys, "when": when, "reason": reason}, project.expected)
        for keys in _exact(unlisted)
    ]
    for finding in unlisted:
        if not any(entry.covers(finding.column, finding.name) for entry in added):
            raise UsageError(f"{when!r} does not hold for what {finding.column.name} has installed")
    for entry in (*added, *(entry for entries in replaced.values() for entry in entries)):
        _refuse_overreach(entry, matrix.columns[entry.envs])
    if not (replaced or added):
        show("Nothing to change.")
        return
    expected_edit.edit(project.expected, replaced, added)
    for index, narrower in replaced.items():
        show(f"{'narrowed' if narrower else 'removed'} {project.known[index]}")
    for entry in added:
        show(f"added {entry}")
    show(f"Wrote {project.expected}. The matrix shows this after the next run.")


def _refuse_overreach(entry: Entry, column: Column) -> None:
    for suite, test, result in column.results():
        if result.status in (*GOOD, "xpassed") and entry.covers(column, f"{suite}::{test}"):
            raise UsageError(
                f"the pattern {entry.test!r} would also list {test}, which passes. "
                "Give the failing case an id without a *, or leave it out with --test."
            )


def _is_unlisted(project: Project, finding: Finding) -> bool:
    column, suite, test, result = finding
    known = expected.applicable(project.known, column.name, column.versions)
    return result.status in _CAN_BE_KNOWN and judge(known, suite, test, result).bad


def _narrowed(entry: Entry, columns: list[Column], passes: list[Finding]) -> Iterator[Entry]:
    """Entries for all that `entry` stood for, but for `passes`."""
    gone = {(finding.column.name, finding.name) for finding in passes}
    for column in columns:
        if not matches(entry.envs, column.name):
            continue
        listed = [
            finding
            for finding in (Finding(column, *found) for found in column.results())
            if "known" in finding.result.properties and entry.covers(column, finding.name)
        ]
        left = [finding for finding in listed if (column.name, finding.name) not in gone]
        if len(left) < len(listed):
            patterns = dict.fromkeys(keys["test"] for keys in _exact(left))
            yield from (entry.model_copy(update={"envs": column.name, "test": p}) for p in patterns)
        elif listed or not column.is_whole:  # where it has not run, nothing says it is mended
            yield entry.model_copy(update={"envs": column.name})


def _exact(findings: list[Finding]) -> Iterator[dict[str, str]]:
    """Keys that match just these: a row where all its cases fail alike, or else each case."""
    rows: dict[tuple[str, ...], list[Finding]] = defaultdict(list)
    for f in findings:
        rows[f.column.name, f.suite, row_name(f.test), f.result.status].append(f)
    for (env, suite, row, status), alike in rows.items():
        cases = sum(test.startswith(f"{row}[") for test in alike[0].column.suites[suite])
        is_whole = 1 < len(alike) == cases and all(f.test != row for f in alike)
        for test in [f"{suite}::{row}[*"] if is_whole else [finding.name for finding in alike]:
            yield {"test": test, "envs": env, "status": status}

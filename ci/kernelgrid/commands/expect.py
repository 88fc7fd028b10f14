"""`kernelgrid expect`: works out what expected.toml should say after the last results."""

from __future__ import annotations

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator

from kernelgrid.base.errors import Exit, UsageError
from kernelgrid.base.wording import abbreviate
from kernelgrid.commands.project_option import add_config_option, required_project
from kernelgrid.config import expected, expected_edit, toml
from kernelgrid.config.expected import Entry
from kernelgrid.config.project import Project
from kernelgrid.matrix.matrix import Finding, Matrix
from kernelgrid.model.column import Column
from kernelgrid.model.known_failures import KnownFailures
from kernelgrid.model.test_ids import ARGUMENTS, full_name, matches, row_name
from kernelgrid.model.words import Status
from kernelgrid.storage.gather import gather_project
from kernelgrid.views.console import show

_CAN_BE_KNOWN = (Status.FAILED, Status.ERROR, Status.CRASHED, Status.TIMEOUT)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_option(parser)
    parser.add_argument("--reason", default="", help="why the tests that are added fail")
    parser.add_argument("--when", metavar="RANGE", help="for these versions, such as 'triton<3.7'")
    parser.add_argument("--env", default="*", metavar="PATTERN", help="only these environments")
    parser.add_argument("--test", default="*", metavar="PATTERN", help="only these SUITE::TEST")


def main(args: argparse.Namespace) -> Exit:
    project = required_project(args)
    matrix = gather_project(project)
    columns = [matrix.columns[name] for name in project.envs]
    if not any(column.suites for column in columns if matches(args.env, column.name)):
        raise UsageError(f"no environment that matches {args.env!r} has results. Run one first.")
    findings = [
        finding
        for finding in matrix.failures
        if finding.column.name in project.envs
        and matches(args.env, finding.column.name)
        and matches(args.test, finding.name)
    ]

    sizes = _RowSizes()
    passes = [finding for finding in findings if finding.result.status is Status.XPASSED]
    replaced = _narrowed_entries(project.known, columns, passes, sizes)
    added = _new_entries(project, _unlisted(project, columns, findings), args, sizes)
    _refuse_overreach(
        [*added, *(entry for entries in replaced.values() for entry in entries)], matrix
    )
    if not (replaced or added):
        show("Nothing to change.")
        return Exit.OK
    expected_edit.edit(project.expected, replaced, added)
    lines = [
        f"{'narrowed' if new else 'removed'} {project.known[i]}" for i, new in replaced.items()
    ]
    show("\n".join([*lines, *(f"added {entry}" for entry in added)]))
    show(f"Wrote {project.expected}. The matrix shows this after the next run.")
    return Exit.OK


class _RowSizes:
    """How many cases each row of a column has. Each suite is counted once."""

    def __init__(self) -> None:
        self._suites: dict[tuple[str, str], Counter[str]] = {}

    def of(self, column: Column, suite: str, row: str) -> int:
        if (column.name, suite) not in self._suites:
            cases = (test for test in column.suites[suite] if test != row_name(test))
            self._suites[column.name, suite] = Counter(map(row_name, cases))
        return self._suites[column.name, suite][row]


def _unlisted(project: Project, columns: list[Column], findings: list[Finding]) -> list[Finding]:
    known = {
        column.name: KnownFailures(expected.applicable(project.known, column.name, column.versions))
        for column in columns
    }
    return [
        finding
        for finding in findings
        if finding.result.status in _CAN_BE_KNOWN
        and finding.test != ARGUMENTS
        and known[finding.column.name].is_new_failure(finding.suite, finding.test, finding.result)
    ]


def _new_entries(
    project: Project, unlisted: list[Finding], args: argparse.Namespace, sizes: _RowSizes
) -> list[Entry]:
    if unlisted and not args.reason.strip():
        names = abbreviate((finding.name for finding in unlisted), 3)
        raise UsageError(
            f"{len(unlisted)} failures are not listed: {names}. "
            "Say why they fail with --reason, and pick among them with --env and --test."
        )
    entries = [
        toml.check(Entry, {**keys, "when": args.when, "reason": args.reason}, project.expected)
        for keys in _exact_keys(unlisted, sizes)
    ]
    columns = {finding.column.name: finding.column for finding in unlisted}
    for entry in entries:
        if not entry.applies(entry.envs, columns[entry.envs].versions):
            raise UsageError(f"{args.when!r} does not hold for what {entry.envs} has installed")
    return entries


def _narrowed_entries(
    entries: list[Entry], columns: list[Column], passes: list[Finding], sizes: _RowSizes
) -> dict[int, list[Entry]]:
    """For each entry that lists one of `passes`, entries for all else that it stood for."""
    mended = {(finding.column.name, finding.name) for finding in passes}
    listed: dict[int, dict[str, list[Finding]]] = defaultdict(lambda: defaultdict(list))
    stale = set()
    for column in columns:
        for index, suite, test in expected.covered(entries, column):
            finding = Finding(column, suite, test, column.suites[suite][test])
            if finding.result.listed_status:
                listed[index][column.name].append(finding)
            if (column.name, finding.name) in mended:
                stale.add(index)

    def what_is_left(entry: Entry, column: Column, findings: list[Finding]) -> Iterator[Entry]:
        left = [finding for finding in findings if (column.name, finding.name) not in mended]
        if len(left) < len(findings):
            for pattern in dict.fromkeys(keys["test"] for keys in _exact_keys(left, sizes)):
                yield entry.model_copy(update={"envs": column.name, "test": pattern})
        elif findings or not column.is_complete:  # where it has not run, nothing says it is mended
            yield entry.model_copy(update={"envs": column.name})

    return {
        index: [
            entry
            for column in columns
            if matches(entries[index].envs, column.name)
            for entry in what_is_left(entries[index], column, listed[index][column.name])
        ]
        for index in sorted(stale)
    }


def _exact_keys(findings: list[Finding], sizes: _RowSizes) -> Iterator[dict[str, str]]:
    """Keys that match just these: a row where all its cases fail alike, or else each case."""
    rows: dict[tuple[str, ...], list[Finding]] = defaultdict(list)
    for one in findings:
        rows[one.column.name, one.suite, row_name(one.test), str(one.result.status)].append(one)
    for (env, suite, row, status), alike in rows.items():
        cases = [finding for finding in alike if finding.test != row]
        all_cases_fail = 1 < len(alike) == len(cases) == sizes.of(alike[0].column, suite, row)
        tests = [full_name(suite, f"{row}[*")] if all_cases_fail else [one.name for one in alike]
        yield from ({"test": test, "envs": env, "status": status} for test in tests)


def _refuse_overreach(entries: list[Entry], matrix: Matrix) -> None:
    for column in matrix.reported:
        for index, suite, test in expected.covered(entries, column):
            status = column.suites[suite][test].status
            if status.is_good or status is Status.XPASSED:
                raise UsageError(
                    f"the pattern {entries[index].test!r} would also list {test}, which passes. "
                    "Give the failing case an id without a *, or leave it out with --test."
                )

"""`kernelgrid expect`: works out what expected.toml should say after the last results."""

from __future__ import annotations

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta

from kernelgrid.base.errors import Exit, UsageError
from kernelgrid.base.wording import abbreviate, shell_word
from kernelgrid.commands.expect_flaky import has_long_been_clean, in_need_of_quarantine, named_by
from kernelgrid.commands.project_option import add_config_option, required_project
from kernelgrid.config import dates, expected, expected_edit, toml
from kernelgrid.config.expected import Entry
from kernelgrid.config.project import Project
from kernelgrid.matrix.matrix import Finding, Matrix, Place
from kernelgrid.model.column import Column
from kernelgrid.model.history import History
from kernelgrid.model.known_failures import KnownFailures
from kernelgrid.model.test_ids import ARGUMENTS, full_name, matches, row_name
from kernelgrid.model.words import Status
from kernelgrid.storage import history_folder
from kernelgrid.storage.gather import gather_project
from kernelgrid.views.console import show

_QUARANTINE_DAYS = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_option(parser)
    parser.add_argument("--reason", default="", help="why the tests that are added fail")
    parser.add_argument("--when", metavar="RANGE", help="for these versions, such as 'triton<3.7'")
    parser.add_argument("--env", default="*", metavar="PATTERN", help="only these environments")
    parser.add_argument("--test", default="*", metavar="PATTERN", help="only these SUITE::TEST")
    parser.add_argument(
        "--until",
        type=_last_day,
        metavar="DATE",
        help=f"the last day of new entries; a quarantine's default is in {_QUARANTINE_DAYS} days",
    )
    parser.add_argument(
        "--prune",
        action="store_true",
        help="also remove expired entries, and quarantines that have long been clean",
    )


def _last_day(text: str) -> date:
    try:
        day = dates.parse(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    if day < dates.today():
        raise argparse.ArgumentTypeError(f"{day} has passed, so the entries would never apply")
    return day


def main(args: argparse.Namespace) -> Exit:
    project = required_project(args)
    matrix, history = gather_project(project), history_folder.load(project.reports)
    columns = [matrix.columns[name] for name in project.envs]
    chosen = [column for column in columns if matches(args.env, column.name)]
    if not any(column.suites for column in chosen):
        raise UsageError(f"no environment that matches {args.env!r} has results. Run one first.")
    _refuse_idle_pattern(chosen, project.known, args)
    findings = [
        finding
        for finding in matrix.failures
        if finding.column.name in project.envs and _is_chosen(finding, args)
    ]
    flaky = [
        finding
        for column in chosen
        for finding in in_need_of_quarantine(project.known, column, history)
        if _is_chosen(finding, args)
    ]
    places = {finding.place for finding in flaky}
    failing = [one for one in _unlisted(project, columns, findings) if one.place not in places]
    if not args.reason.strip():
        _insist_on_reason(failing, flaky)
        flaky = []

    sizes = _RowSizes()
    passes = [finding for finding in findings if finding.result.status is Status.XPASSED]
    replaced = _narrowed_entries(project.known, columns, passes, sizes)
    renewed = _renewed_quarantines(project.known, flaky, args)
    flaky = [one for one in flaky if not any(_names(entry, one) for entry in renewed.values())]
    added = _new_entries(project, [*failing, *map(_as_flaky, flaky)], args, sizes)
    _refuse_overreach(
        [*added, *(entry for entries in replaced.values() for entry in entries)], matrix, places
    )
    for index, entry in enumerate(project.known):
        is_superseded = entry.has_expired and any(_names(entry, one) for one in (*failing, *flaky))
        is_pruned = args.prune and _is_obsolete(entry, columns, history, args)
        if index not in renewed and (is_superseded or is_pruned):
            replaced[index] = []
    _write(project, replaced, added, renewed)
    return Exit.OK


def _refuse_idle_pattern(
    columns: list[Column], entries: list[Entry], args: argparse.Namespace
) -> None:
    """A --test that picks nothing would look as if its test had no failure to list."""
    names = [
        full_name(suite, test)
        for column in columns
        for suite, results in column.suites.items()
        for test in results
    ]
    if args.prune:  # an entry may have outlived its test
        names += [entry.test for entry in entries]
    if not names or any(matches(args.test, name) for name in names):
        return
    wider = f"*{args.test.strip('*')}*"
    if any(matches(wider, name) for name in names):
        advice = f"To match a part of an id, write --test {shell_word(wider)}."
    else:
        advice = f"An id looks like {names[0]}."
    raise UsageError(f"--test {args.test!r} matches no test in the last results. {advice}")


def _is_chosen(finding: Finding, args: argparse.Namespace) -> bool:
    return matches(args.env, finding.column.name) and matches(args.test, finding.name)


def _write(
    project: Project,
    replaced: dict[int, list[Entry]],
    added: list[Entry],
    renewed: dict[int, Entry],
) -> None:
    if not (replaced or added or renewed):
        show("Nothing to change.")
        return
    expected_edit.edit(project.expected, replaced, added, renewed)
    for index, entries in replaced.items():
        show(f"{'narrowed' if entries else 'removed'} {project.known[index]}")
    for entry in renewed.values():
        show(f"renewed {entry}, until {entry.until}")
    for entry in added:
        show(f"added {entry}" + (f", as flaky until {entry.until}" if entry.is_quarantine else ""))
    show(f"Wrote {project.expected}. The matrix shows this after the next run.")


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
        if finding.result.status.is_failure
        and finding.test != ARGUMENTS
        and known[finding.column.name].is_new_failure(finding.suite, finding.test, finding.result)
    ]


def _insist_on_reason(failing: list[Finding], flaky: list[Finding]) -> None:
    """A flaky test that passed in the end fails no run, so it is only pointed out."""
    if unlisted := [*failing, *(one for one in flaky if one.result.status.is_failure)]:
        names = abbreviate((finding.name for finding in unlisted), 3)
        raise UsageError(
            f"{len(unlisted)} failures are not listed: {names}. "
            "Say why they fail with --reason, and pick among them with --env and --test."
        )
    if flaky:
        names = abbreviate(dict.fromkeys(finding.name for finding in flaky), 3)
        show(f"Flaky, and not listed: {names}. To quarantine them, say why with --reason.")


def _as_flaky(finding: Finding) -> Finding:
    return finding._replace(result=replace(finding.result, status=Status.FLAKY))


def _names(entry: Entry, finding: Finding) -> bool:
    column = finding.column
    return matches(entry.test, finding.name) and entry.is_for(column.name, column.versions)


def _end_of_quarantine(args: argparse.Namespace) -> date:
    return args.until or dates.today() + timedelta(_QUARANTINE_DAYS)


def _renewed_quarantines(
    entries: list[Entry], flaky: list[Finding], args: argparse.Namespace
) -> dict[int, Entry]:
    """Those that have expired, although a test of theirs is still flaky."""
    return {
        index: entry.model_copy(update={"until": _end_of_quarantine(args), "reason": args.reason})
        for index, entry in enumerate(entries)
        if entry.is_quarantine and entry.has_expired and any(_names(entry, one) for one in flaky)
    }


def _is_obsolete(
    entry: Entry, columns: list[Column], history: History, args: argparse.Namespace
) -> bool:
    is_clean = entry.is_quarantine and has_long_been_clean(entry, columns, history)
    if not (entry.has_expired or is_clean):
        return False
    if findings := named_by(entry, columns):
        return all(_is_chosen(finding, args) for finding in findings)
    return matches(args.env, entry.envs) and matches(args.test, entry.test)


def _new_entries(
    project: Project, unlisted: list[Finding], args: argparse.Namespace, sizes: _RowSizes
) -> list[Entry]:
    entries = []
    for keys in _exact_keys(unlisted, sizes):
        until = _end_of_quarantine(args) if keys["status"] == Status.FLAKY else args.until
        table = {**keys, "when": args.when, "until": until, "reason": args.reason}
        entries.append(toml.check(Entry, table, project.expected))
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
            if (column.name, finding.name) in mended and not entries[index].is_quarantine:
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


def _refuse_overreach(entries: list[Entry], matrix: Matrix, flaky: set[Place]) -> None:
    for column in matrix.reported:
        for index, suite, test in expected.covered(entries, column):
            status = column.suites[suite][test].status
            is_meant = entries[index].is_quarantine and Place(column.name, suite, test) in flaky
            if (status.is_good or status is Status.XPASSED) and not is_meant:
                raise UsageError(
                    f"the pattern {entries[index].test!r} would also list {test}, which passes. "
                    "Give the failing case an id without a *, or leave it out with --test."
                )

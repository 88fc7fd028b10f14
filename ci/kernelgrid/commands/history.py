"""`kernelgrid history`: what the kept runs say of each test. It writes nothing."""

from __future__ import annotations

import argparse
import difflib
from collections.abc import Collection

from rich.text import Text

from kernelgrid.base.errors import Exit, UsageError
from kernelgrid.base.wording import suggest
from kernelgrid.commands.history_option import add_history_option, check_history_option
from kernelgrid.commands.project_option import add_config_option, optional_project, reports_folder
from kernelgrid.matrix.history_spells import spells
from kernelgrid.model.history import History
from kernelgrid.model.history_runs import TestKey
from kernelgrid.model.test_ids import fits, full_name, matches, row_name
from kernelgrid.storage import history_folder
from kernelgrid.views import github
from kernelgrid.views.console import show
from kernelgrid.views.history import show_history


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_option(parser)
    parser.add_argument(
        "pattern", nargs="?", default="", metavar="PATTERN", help="SUITE::TEST, which may hold *"
    )
    parser.add_argument("--env", default="*", metavar="PATTERN", help="only these environments")
    parser.add_argument("--all", action="store_true", help="cut no list short")
    add_history_option(parser, "read the kept runs in DIR, in place of those in reports/")


def main(args: argparse.Namespace) -> Exit:
    check_history_option(args)
    reports = None if args.history else reports_folder(optional_project(args))
    history = history_folder.load(reports, args.history)
    with github.commands_off():
        for fault in history.faults:
            show(Text(fault, "yellow"))
        if not history:
            places = " or ".join(map(str, args.history or [reports]))
            show(f"There is no history in {places} yet. Each `run` and `report` adds to it.")
            return Exit.OK
        envs = [env for env in history.envs if matches(args.env, env)]
        if not envs:
            raise UsageError(f"no run of {args.env!r} is kept. {suggest(args.env, history.envs)}")
        tests = _chosen(history, envs, args.pattern)
        found = [one for env in envs for one in spells(history, env) if one.place[1:] in tests]
        show_history(history, envs, found, is_asked_for=bool(args.pattern), is_whole=args.all)
    return Exit.OK


def _chosen(history: History, envs: Collection[str], pattern: str) -> set[TestKey]:
    """Those that --kg-test would pick. Failing that, those that have the pattern in their name."""
    keys = set[TestKey]().union(*(history.table(env).tests.keys for env in envs))
    if not pattern:
        return keys
    names = {full_name(*key): key for key in keys}
    if pattern in names:
        return {names[pattern]}
    for wanted in (pattern, f"*::{pattern}", f"*{pattern}*"):
        if found := {key for name, key in names.items() if fits(wanted, name)}:
            return found
    raise UsageError(f"no kept run has a test that matches {pattern!r}. {_hint(pattern, names)}")


def _hint(pattern: str, names: Collection[str]) -> str:
    rows = set(map(row_name, names))
    choices = rows if "::" in pattern else {row.rpartition("::")[2] for row in rows}
    if nearest := difflib.get_close_matches(row_name(pattern), choices, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return "A pattern is SUITE::TEST or a part of that, and may hold *."

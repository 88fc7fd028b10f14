"""`kernelgrid diff`: what differs between two matrices, columns or kept runs."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

from kernelgrid.base.errors import Exit, UsageError
from kernelgrid.base.wording import abbreviate
from kernelgrid.commands.comparing_options import add_comparing_options, rules_of
from kernelgrid.commands.diff_operands import Operand, Reports, is_a_matrix
from kernelgrid.commands.history_option import add_history_option, check_history_option
from kernelgrid.commands.project_option import add_config_option, optional_project, reports_folder
from kernelgrid.matrix import news, run_names, timing_remarks
from kernelgrid.matrix.changes import Change, ChangeKind
from kernelgrid.matrix.remarks import by_heading
from kernelgrid.matrix.sides import Side, compare_sides
from kernelgrid.matrix.turns import Turn, along_versions
from kernelgrid.model.column import Column, absent_column
from kernelgrid.model.history import History
from kernelgrid.views import github
from kernelgrid.views.console import show
from kernelgrid.views.terminal import show_news

_Pair = tuple[Side, Side]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_option(parser)
    parser.add_argument(
        "old",
        metavar="OLD",
        help="a matrix.json; a column of the current one; or kept runs, as ENV@COMMIT, "
        "ENV@RUN, @COMMIT or @RUN",
    )
    parser.add_argument("new", metavar="NEW", help="what to compare with it, in one of those forms")
    add_comparing_options(parser)
    add_history_option(parser, "read the kept runs in DIR, in place of those in reports/")


def main(args: argparse.Namespace) -> Exit:
    reports = _reports(args)
    old, new = reports.operand(args.old), reports.operand(args.new)
    if args.allow_removed and not new.matrix:
        raise UsageError(
            f"--allow-removed cannot take {new.word} as NEW, since history does not keep which "
            "tests the source had. Give a column or a matrix.json."
        )
    has_kept_runs = not (old.matrix and new.matrix)
    needs_history = has_kept_runs or args.max_slowdown is not None
    rules = rules_of(args, reports.history if needs_history else History())
    pairs = pairs_of(old, new)
    found = [change for pair in pairs for change in compare_sides(*pair, rules)]
    remarks = timing_remarks.on_comparison([(a.column, b.column) for a, b in pairs], rules)

    with github.commands_off():
        for line in [*rules.history.faults, *_introduction(old, new, pairs)]:
            show(line, wrap=False)
        show_news(news.describe(found, [] if has_kept_runs else _turns(new, found)), sys.maxsize)
        if not found:
            show("No change.")
        for heading, group in by_heading(remarks).items():
            show(heading)
            show("\n".join(remark.text for remark in group), indent=4)
    return Exit.FAILED if any(one.kind is ChangeKind.REGRESSION for one in found) else Exit.OK


def _reports(args: argparse.Namespace) -> Reports:
    check_history_option(args)
    # Two files are compared whatever the state of matrix.toml.
    needs_project = args.max_slowdown is not None or not all(map(is_a_matrix, (args.old, args.new)))
    project = optional_project(args) if needs_project else None
    return Reports(reports_folder(project), project.root if project else Path(), args.history)


def pairs_of(old: Operand, new: Operand) -> list[_Pair]:
    """Two single columns are compared with each other; otherwise each with its namesake."""
    if old.is_one_column and new.is_one_column:
        (before,), (after,) = old.sides.values(), new.sides.values()
        if not before.column.suites:
            advice = "Choose another run." if before.kept else "Run it first."
            raise UsageError(f"{old.word} has no results to compare with. {advice}")
        return [(before, after)]
    if not (old.matrix and new.matrix):
        return [(old.sides[name], new.sides[name]) for name in _shared(old, new)]
    if old.is_one_column or new.is_one_column:
        word = old.word if old.is_one_column else new.word
        raise UsageError(f"{word} is no matrix.json. Give two files, or two environments.")
    return [
        (_side_or_absent(old, name), _side_or_absent(new, name)) for name in new.sides | old.sides
    ]


def _side_or_absent(operand: Operand, name: str) -> Side:
    return operand.sides.get(name) or Side(absent_column(name))


def _shared(old: Operand, new: Operand) -> list[str]:
    names = [name for name in new.sides if name in old.sides]
    if not names:
        raise UsageError(
            f"{old.word} ({abbreviate(old.sides, 5)}) and {new.word} ({abbreviate(new.sides, 5)}) "
            "have no environment in common. To compare two others, name each as in ENV@COMMIT."
        )
    return names


def _introduction(old: Operand, new: Operand, pairs: list[_Pair]) -> Iterator[str]:
    """Which kept runs the words came to mean, and what is not compared."""
    if old.matrix and new.matrix:
        if old.is_one_column and new.is_one_column:
            yield from _different_sources(*(side.column for side in pairs[0]))
        return
    for pair in pairs:
        for label, side in zip(("from", "  to"), pair, strict=True):
            now = f"{side.column.name} as it stands{', narrowed' if side.is_narrowed else ''}"
            yield f"{label} {run_names.describe(side.kept) if side.kept else now}"
    if any(side.is_narrowed for pair in pairs for side in pair):
        yield "Tests that a run left out are not compared."
    if not (old.is_one_column or new.is_one_column):
        for one, other in ((old, new), (new, old)):
            if lacking := [name for name in other.sides if name not in one.sides]:
                yield f"Not compared, since {one.word} has no run of it: {', '.join(lacking)}"
    yield ""


def _different_sources(old: Column, new: Column) -> Iterator[str]:
    """Two columns are compared to judge their set-ups, but here the code may be to blame."""
    before, after = (
        sorted({run.source_name for run in column.current_runs if run.commit})
        for column in (old, new)
    )
    if before and after and before != after:
        yield (
            f"Careful: the columns come from different commits ({', '.join(before)}: {old.name}; "
            f"{', '.join(after)}: {new.name})."
        )
        yield ""


def _turns(new: Operand, found: list[Change]) -> list[Turn]:
    """The versions in which the tests that changed broke or were mended."""
    turning = (ChangeKind.REGRESSION, ChangeKind.FIX)
    changed = {(change.suite, change.test) for change in found if change.kind in turning}
    turns = along_versions(new.matrix) if new.matrix else []
    return [turn for turn in turns if (turn.suite, turn.test) in changed]

"""`kernelgrid diff`: two matrix.json files, or two columns of the current one."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from kernelgrid.base.errors import Exit, UsageError
from kernelgrid.base.wording import suggest
from kernelgrid.commands.project_option import add_config_option, optional_project, reports_folder
from kernelgrid.matrix import changes, news
from kernelgrid.matrix.changes import ChangeKind
from kernelgrid.matrix.matrix import Matrix
from kernelgrid.matrix.turns import along_versions
from kernelgrid.storage import matrix_json
from kernelgrid.storage.own_files import place_for
from kernelgrid.views import github
from kernelgrid.views.console import show
from kernelgrid.views.terminal import show_news


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_option(parser)
    parser.add_argument("old", metavar="OLD", help="a matrix.json, or a column of the current one")
    parser.add_argument("new", metavar="NEW", help="another of the same kind")


def main(args: argparse.Namespace) -> Exit:
    old, new = args.old, args.new
    if all(map(_is_a_matrix, (old, new))):
        matrix = matrix_json.load(Path(new))
        found = changes.compare(matrix_json.load(Path(old)), matrix)
    else:
        matrix = _current(reports_folder(optional_project(args)), old, new)
        found = list(changes.compare_columns(matrix.columns[old], matrix.columns[new]))

    turning = (ChangeKind.REGRESSION, ChangeKind.FIX)
    changed = {(change.suite, change.test) for change in found if change.kind in turning}
    turns = [turn for turn in along_versions(matrix) if (turn.suite, turn.test) in changed]
    with github.commands_off():
        show_news(news.describe(found, turns), sys.maxsize)
    if not found:
        show("No change.")
    return Exit.FAILED if any(one.kind is ChangeKind.REGRESSION for one in found) else Exit.OK


def _is_a_matrix(word: str) -> bool:
    return word.endswith(".json") or Path(word).is_file() or Path(word, "matrix.json").is_file()


def _current(reports: Path, *names: str) -> Matrix:
    if any(map(_is_a_matrix, names)):
        other = next(name for name in names if not _is_a_matrix(name))
        raise UsageError(f"{other} is no matrix.json. Give two files, or two environments.")
    matrix = matrix_json.load(place_for(reports / "matrix.json"))
    for name in names:
        if name not in matrix.columns:
            raise UsageError(
                f"there is no file or column {name!r}. {suggest(name, matrix.columns)}"
            )
    if not matrix.columns[names[0]].suites:
        raise UsageError(f"{names[0]} has no results to compare with. Run it first.")
    return matrix

"""`kernelgrid diff`: two matrix.json files, or two columns of the current one."""

from __future__ import annotations

import sys
from pathlib import Path

from kernelgrid.base.errors import Exit, UsageError
from kernelgrid.base.wording import suggest
from kernelgrid.matrix import changes
from kernelgrid.matrix.matrix import Matrix
from kernelgrid.storage import matrix_json as matrix_file
from kernelgrid.views import github
from kernelgrid.views.console import show
from kernelgrid.views.terminal import show_news


def diff(old: str, new: str, reports: Path) -> Exit:
    if all(map(_is_a_matrix, (old, new))):
        matrix = matrix_file.load(Path(new))
        found = changes.compare(matrix_file.load(Path(old)), matrix)
    else:
        matrix = _current(reports, old, new)
        found = list(changes.compare_columns(matrix.columns[old], matrix.columns[new]))

    changed = {(c.suite, c.test) for c in found if c.kind in ("regression", "fix")}
    turns = [turn for turn in changes.along_versions(matrix) if (turn.suite, turn.test) in changed]
    with github.commands_off():
        show_news(changes.describe(found) | changes.describe_turns(turns), sys.maxsize)
    if not found:
        show("No change.")
    return Exit.FAILED if any(change.kind == "regression" for change in found) else Exit.OK


def _is_a_matrix(word: str) -> bool:
    return word.endswith(".json") or Path(word).is_file() or Path(word, "matrix.json").is_file()


def _current(reports: Path, *names: str) -> Matrix:
    if any(map(_is_a_matrix, names)):
        other = next(name for name in names if not _is_a_matrix(name))
        raise UsageError(f"{other} is no matrix.json. Give two files, or two environments.")
    matrix = matrix_file.load(reports / "matrix.json")
    for name in names:
        if name not in matrix.columns:
            raise UsageError(
                f"there is no file or column {name!r}. {suggest(name, matrix.columns)}"
            )
    if not matrix.columns[names[0]].suites:
        raise UsageError(f"{names[0]} has no results to compare with. Run it first.")
    return matrix

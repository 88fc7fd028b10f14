"""What `diff` takes as OLD and NEW: a matrix.json, a column of the current one, or kept runs."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from kernelgrid.base.errors import UsageError
from kernelgrid.base.git import commit_named
from kernelgrid.base.wording import suggest
from kernelgrid.matrix import run_names
from kernelgrid.matrix.matrix import Matrix
from kernelgrid.matrix.sides import Side
from kernelgrid.matrix.whole_runs import WholeRun
from kernelgrid.model.history import History
from kernelgrid.storage import history_folder, matrix_json
from kernelgrid.storage.own_files import place_for


@dataclass(frozen=True)
class Operand:
    word: str
    sides: dict[str, Side]  # by environment
    is_one_column: bool  # which can be compared with one of another name
    matrix: Matrix | None = None  # that it is read from, unless it is from history


def is_a_matrix(word: str) -> bool:
    return word.endswith(".json") or Path(word).is_file() or Path(word, "matrix.json").is_file()


@dataclass
class Reports:
    """A reports folder. Each part is read only if a word needs it."""

    folder: Path
    root: Path  # of the checkout
    histories: list[Path]  # to read in place of its own

    @functools.cached_property
    def history(self) -> History:
        return history_folder.load(None if self.histories else self.folder, self.histories)

    @functools.cached_property
    def _current(self) -> Matrix:
        return matrix_json.load(place_for(self.folder / "matrix.json"))

    def operand(self, word: str) -> Operand:
        if is_a_matrix(word):
            matrix = matrix_json.load(Path(word))
            sides = {name: Side(column) for name, column in matrix.columns.items()}
            return Operand(word, sides, False, matrix)
        has_matrix = place_for(self.folder / "matrix.json").is_file()
        if has_matrix and word in self._current.columns:
            return Operand(word, {word: Side(self._current.columns[word])}, True, self._current)
        env, at, name = word.rpartition("@")
        if at and env in self.history.envs:
            return self._kept(word, [env], name) or self._no_such_run([env], name)
        if not env and (kept := self._kept(word, self.history.envs, name)):
            return kept
        if at and not self.history:
            places = " or ".join(map(str, self.histories or [self.folder]))
            raise UsageError(f"{word} names a kept run, but there is no history in {places} yet.")
        if env:
            raise UsageError(f"{env!r} has no kept runs. {suggest(env, self.history.envs)}")
        if at or (self.history and not has_matrix):
            self._no_such_run(self.history.envs, name)
        advice = suggest(word, self._current.columns)
        if not self.history:
            raise UsageError(f"there is no file or column {word!r}. {advice}")
        raise UsageError(
            f"there is no file, column or kept run {word!r}. {advice}\n"
            f"The kept runs are:\n{run_names.listing(self.history, self.history.envs)}"
        )

    def _kept(self, word: str, envs: list[str], name: str) -> Operand | None:
        if runs := run_names.runs_with_id(self.history, envs, name):
            return Operand(word, _sides(runs), len(runs) == 1)
        runs = run_names.runs_at_commit(self.history, envs, name)
        if not runs and envs and (commit := commit_named(self.root, name)):
            runs = run_names.runs_at_commit(self.history, envs, commit)
        names_its_env = bool(word.rpartition("@")[0])
        return Operand(word, _sides(runs), names_its_env) if runs else None

    def _no_such_run(self, envs: list[str], name: str) -> NoReturn:
        whose = f" of {envs[0]}" if len(envs) == 1 else ""
        commit = commit_named(self.root, name)
        what = f"is from {name} ({commit[:12]})" if commit else f"has the id or commit {name!r}"
        raise UsageError(
            f"no kept run{whose} {what}. The kept runs are:\n"
            + run_names.listing(self.history, envs)
        )


def _sides(runs: dict[str, WholeRun]) -> dict[str, Side]:
    return {env: Side.of(run) for env, run in runs.items()}

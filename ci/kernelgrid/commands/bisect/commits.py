"""A search over commits. Each is tried with its own source, tests and matrix.toml."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from kernelgrid.base.errors import UsageError
from kernelgrid.base.files import writing
from kernelgrid.base.git import commit_named
from kernelgrid.base.text import printable
from kernelgrid.base.wording import plural
from kernelgrid.commands.bisect.checkout import GitError, check_out, git
from kernelgrid.commands.bisect.course import CannotJudge, Course
from kernelgrid.commands.bisect.search import Finding
from kernelgrid.commands.bisect.workplace import Workplace, remove
from kernelgrid.config.project import Project, load
from kernelgrid.environments.site_packages import installed_in
from kernelgrid.model.test_ids import file_of

_IF_SHALLOW = "Fetch it, if this clone is shallow."
_NOT_FROM_A_BUILD = ("__pycache__", ".pytest_cache", ".hypothesis", "reports")


class Commits(Course):
    def __init__(self, place: Workplace, old: str, new: str) -> None:
        self._place = place
        self._top = place.users_top
        if not git(self._top, "ls-files", may_fail=True):
            raise UsageError(f"git tracks nothing in {self._top}. For releases, give --package.")
        first, last = self._commit(old), self._commit(new)
        if first == last:
            raise UsageError(f"--range: {old} and {new} are the same commit")
        self.line = self._path(first, last)
        if not self.line and self._path(last, first):
            raise UsageError(f"--range: {old} comes after {new}. Write {new}..{old}")
        if not self.line:
            raise UsageError(
                f"--range: {old} is not in the history of {new}. {_IF_SHALLOW} "
                f"Or start from `git merge-base {old} {new}`."
            )
        self._new_files = self._uncommitted_test()
        self._lent: list[Path] = []

    def __str__(self) -> str:
        return plural(len(self.line), "commit")

    @property
    def basis(self) -> object:
        return [(str(file), file.read_bytes().hex()) for file in self._new_files]

    def name(self, point: str) -> str:
        return point[:12]

    def branches(self, before: str, point: str) -> Sequence[Sequence[str]]:
        tips = [tip for tip in git(self._top, "rev-parse", f"{point}^@").split() if tip != before]
        forks = [git(self._top, "merge-base", before, tip, may_fail=True) for tip in tips]
        lines = (self._path(fork, tip) for fork, tip in zip(forks, tips, strict=True) if fork)
        return [line for line in lines if line]

    def remarks(self, finding: Finding, versions: Mapping[str, Mapping[str, str]]) -> list[str]:
        show = ("log", "-1", "--no-show-signature", "--format=%s (%an, %as)")
        return [
            printable(f"{self.name(commit)} {git(self._top, *show, commit)}")
            for commit in finding.suspects
        ]

    def lay_out(self, point: str) -> Project:
        place = self._place
        try:
            left = check_out(self._top, point, place.top)
        except GitError as error:
            raise CannotJudge(f"it cannot be checked out: {error}") from None
        if not place.root.is_dir():
            raise CannotJudge(f"it has no folder {place.root.relative_to(place.top)}")
        self._drop_stale_environment(left)
        project = self._own_project() or replace(place.question.project, root=place.root)
        for file in self._new_files:
            place.copy(file)
        env = project.env(place.question.env)
        self._lent = self._uncommitted(place.named_paths(env))
        place.lend(self._lent, env)
        return project

    def _commit(self, revision: str) -> str:
        if commit := commit_named(self._top, revision):
            return commit
        raise UsageError(
            f"--range: git knows no commit {revision!r}. {_IF_SHALLOW} "
            "For releases, give --package."
        )

    def _path(self, old: str, new: str) -> list[str]:
        """The commits from one to the other, by first parents where those lead there."""
        listing = git(self._top, "rev-list", "--ancestry-path", "--parents", f"{old}..{new}", "--")
        parents = {commit: rest for commit, *rest in map(str.split, listing.splitlines())}
        if new not in parents:
            return []
        path = [new]
        while path[-1] != old:
            path.append(next(one for one in parents[path[-1]] if one in parents or one == old))
        return path[::-1]

    def _own_project(self) -> Project | None:
        """What the commit's matrix.toml says, unless it is older than the environment or suite."""
        place, question = self._place, self._place.question
        file = place.twin(question.config.parent.resolve()) / question.config.name
        if not file.is_file():
            return None
        alone = place.folder / "matrix.toml"  # away from expected.toml, which has no say
        with writing(alone):
            shutil.copyfile(file, alone)
        try:
            project = load(alone, place.root)
        except UsageError as error:
            raise CannotJudge(str(error).replace(str(alone), f"its {file.name}")) from None
        suites = project.suites_of(question.env) if question.env in project.envs else []
        return project if question.suite in suites else None

    def _drop_stale_environment(self, left: list[str]) -> None:
        """An editable package needs what its build left in the tree, and that is gone now."""
        place = self._place
        ours = {place.twin(path) for path in (*self._lent, *self._new_files)}
        built = [
            path
            for path in (place.top / name for name in left)
            if path.name not in _NOT_FROM_A_BUILD
            and path.suffix != ".egg-info"
            and not any(one.is_relative_to(path) for one in ours)
        ]
        if built and any(package.is_editable for package in installed_in(place.venv)):
            remove(place.venv)

    def _uncommitted_test(self) -> list[Path]:
        """The test's file and each conftest.py above it, if git does not know the file."""
        name = file_of(self._place.question.test)
        file = Path(os.path.normpath(self._place.users_root / name))
        if not os.path.isfile(file) or not self._uncommitted([file]):
            return []
        folders = (folder for folder in file.parents if folder.is_relative_to(self._top))
        above = (folder / "conftest.py" for folder in folders)
        return [file, *self._uncommitted([one for one in above if one.is_file()])]

    def _uncommitted(self, paths: list[Path]) -> list[Path]:
        names = git(self._top, "ls-files", "-z", "--recurse-submodules").split("\0")
        files = [self._top / name for name in names]
        tracked = {*files, *(folder for file in files for folder in file.parents)}
        return [path for path in paths if path not in tracked]

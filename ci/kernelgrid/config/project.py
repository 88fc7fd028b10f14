"""Loads a project: matrix.toml, with its templates filled in, and expected.toml beside it."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from kernelgrid.base.errors import UsageError
from kernelgrid.base.wording import suggest
from kernelgrid.config import expected, names, pytest_arguments, sharing
from kernelgrid.config import toml as tomlfile
from kernelgrid.config.expansion import Origin, expand
from kernelgrid.config.inheritance import Templates
from kernelgrid.config.schema import Env, MatrixFile, Suite
from kernelgrid.config.toml import fault

DEFAULT_PATH = Path("ci/matrix.toml")


@dataclass(frozen=True)
class Project:
    """A project's checked configuration. `expected` is the file that `known` comes from."""

    root: Path
    suites: dict[str, Suite]
    envs: dict[str, Env]
    known: list[expected.Entry]
    expected: Path
    origins: dict[str, Origin]  # of each environment
    history: int  # how many runs of each are kept

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    def env(self, name: str) -> Env:
        """Look up an environment by a name that the user gave."""
        if name not in self.envs:
            raise UsageError(f"there is no environment {name!r}. {suggest(name, self.envs)}")
        return self.envs[name]

    def suites_of(self, name: str) -> list[str]:
        """List the suites that an environment runs, each once."""
        return list(dict.fromkeys(self.env(name).suites or self.suites))

    def pytest_arguments(self, env: str, suite: str) -> list[str] | None:
        """What pytest is given for a suite in an environment. None, if the suite is a command."""
        of_suite = self.suites[suite].pytest
        return None if of_suite is None else pytest_arguments.join(of_suite, self.env(env).pytest)


def find() -> Project | None:
    """Load the project that the current folder lies in, if there is one."""
    for root in (Path.cwd(), *Path.cwd().parents):
        if (root / DEFAULT_PATH).exists():
            return load(Path(os.path.relpath(root / DEFAULT_PATH)), root)
    return None


def load(path: Path, root: Path) -> Project:
    """Read the matrix.toml at `path`, and expected.toml beside it. A fault raises UsageError."""
    file = tomlfile.check(MatrixFile, tomlfile.read(path), path)
    if not file.suites:
        raise fault(path, ["suites"], 'there is none. Add [suites.unit] with pytest = ["tests"].')
    _check_suite_names(file, path)

    envs: dict[str, Env] = {}
    origins: dict[str, Origin] = {}
    sessions = names.SessionNames()
    templates = Templates(file.envs, path)
    for key in file.envs:
        for name, origin, env in expand(key, templates.resolve(key), path):
            problem = names.spelling_problem(name) or sessions.clash(name)
            if problem:
                raise fault(path, ["envs", key], problem)
            _check_chosen_suites(key, env, file, path)
            sharing.check(key, env, file.suites, path)
            sessions.add(name)
            envs[name] = env
            origins[name] = origin
    if not envs:
        raise fault(path, ["envs"], "there is none. Add a table such as [envs.cpu].")
    beside = path.with_name("expected.toml")
    return Project(root, file.suites, envs, expected.load(beside), beside, origins, file.history)


def _check_suite_names(file: MatrixFile, path: Path) -> None:
    for name in file.suites:
        problem = names.spelling_problem(name)
        if problem:
            raise fault(path, ["suites", name], problem)


def _check_chosen_suites(key: str, env: Env, file: MatrixFile, path: Path) -> None:
    for suite in env.suites or ():
        if suite not in file.suites:
            problem = f"there is no suite {suite!r}. {suggest(suite, file.suites)}"
            raise fault(path, ["envs", key, "suites"], problem)
    has_pytest_suite = any(
        file.suites[name].pytest is not None for name in env.suites or file.suites
    )
    if file.envs[key].get("pytest") and not has_pytest_suite:
        problem = "has no effect, since this environment runs only commands. Remove it."
        raise fault(path, ["envs", key, "pytest"], problem)

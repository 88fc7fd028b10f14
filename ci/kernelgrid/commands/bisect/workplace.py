"""The folder in which a search has its own source, environment and results."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kernelgrid.base.errors import Error
from kernelgrid.base.files import digest, locked, writing
from kernelgrid.commands.bisect.search import NoAnswer
from kernelgrid.config.names import folder_name
from kernelgrid.config.project import Project
from kernelgrid.config.schema import Env
from kernelgrid.environments.arguments import Argument
from kernelgrid.environments.declarations import Declarations
from kernelgrid.environments.pip_settings import SOURCES, PipSettings
from kernelgrid.environments.source_tree import top_of
from kernelgrid.running.interrupts import Interrupts
from kernelgrid.views.console import show

LOGS = (".log", ".out")  # where the search's own output may be going


@dataclass(frozen=True)
class Question:
    """Which test, in which environment. `project` is the user's own, as it is today."""

    project: Project
    config: Path
    env: str
    suite: str
    test: str


class Workplace:
    """It lies outside the checkout, where pytest would find today's settings above an old tree."""

    def __init__(self, question: Question) -> None:
        self.question = question
        self.users_root = question.project.root.resolve()
        self.users_top = top_of(self.users_root, self.users_root)
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve()
        self.folder = cache / "kernelgrid/bisect" / digest(str(self.users_root), question.env)
        self.verdicts = self.folder.with_suffix(f".{digest(question.suite, question.test)}.json")
        self.envdir = self.folder / "envs"
        self.venv = self.envdir / folder_name(question.env)
        self.top = self.twin(self.users_top)
        self.root = self.twin(self.users_root)

    def twin(self, path: Path) -> Path:
        """The place here for a path of the user's. It repeats the whole path, so `../` works."""
        return self.folder / "tree" / path.relative_to(path.anchor)

    @contextlib.contextmanager
    def occupied(self) -> Iterator[None]:
        """Hold the folder, and remove it afterwards. A search that is cut short keeps verdicts."""
        lock = self.folder.with_suffix(".lock")
        with locked(lock, lambda: show("waiting for another search in this environment")):
            remove(self.folder)  # a killed search may have left half a checkout
            try:
                with writing(self.root):
                    self.top.mkdir(parents=True)
                with Interrupts() as interrupts, interrupts.allowed():
                    yield
            except KeyboardInterrupt:
                show("interrupted. The same command goes on from here.")
                raise
            except NoAnswer:
                self.verdicts.unlink(missing_ok=True)
                raise
            else:
                self.verdicts.unlink(missing_ok=True)
            finally:
                remove(self.folder)

    def named_paths(self, env: Env) -> list[Path]:
        """The user's files and folders that the environment installs from, and its neighbours."""
        root, settings = self.users_root, PipSettings(os.environ)
        paths: set[Path] = set()
        for step in env.install:
            declared = Declarations(step, root, settings.files)
            variables = settings.variables | step.env
            sources = " ".join(variables.get(name, "") for name in SOURCES).replace(",", " ")
            places = [step.index, *declared.indexes, *sources.split()]
            paths.update(filter(None, (Argument("-f", place).path(root) for place in places)))
            paths.update(declared.links, declared.files, declared.folders.values())
        # git may track a folder of wheels, and not the wheels.
        paths.update([wheel for path in paths for wheel in path.glob("*.whl")])
        words = [*env.pythonpath, *env.env.values(), *env.pytest]
        words += self.question.project.suites[self.question.suite].pytest or []
        outside = (root / word for word in words if word.startswith("../"))
        paths.update(Path(os.path.normpath(path)) for path in outside)
        # What `setup` makes, it must make here.
        said = set(re.findall(r"[\w.-]+", " ".join(env.setup)))
        made = [path for path in paths if path.is_relative_to(self.users_top) and path.name in said]
        return sorted(
            path
            for path in paths
            if path.exists()
            and not root.is_relative_to(path)
            and not any(map(path.is_relative_to, made))
        )

    def lend(self, paths: list[Path], env: Env) -> None:
        """Link to each of the user's paths that has no twin; or copy it, if `setup` may write."""
        for path in paths:
            if env.setup and path.is_relative_to(self.users_top):
                self.copy(path)
            elif not os.path.lexists(twin := self.twin(path)):
                with writing(twin):
                    twin.parent.mkdir(parents=True, exist_ok=True)
                    twin.symlink_to(path)

    def copy(self, path: Path) -> None:
        """Copy one of the user's files or folders, unless it has a twin."""
        if not os.path.lexists(twin := self.twin(path)):
            with writing(twin):
                twin.parent.mkdir(parents=True, exist_ok=True)
                (shutil.copytree if path.is_dir() else shutil.copy2)(path, twin)


def remove(folder: Path) -> None:
    """Remove a folder, or a link without what it leads to."""
    if folder.is_symlink():
        folder.unlink()
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        raise Error(f"cannot remove {folder}. Check the permissions there.")

"""Builds a virtual environment with uv, or reuses one that is still right."""

from __future__ import annotations

import functools
import importlib.util
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

import uv

from kernelgrid.base.files import digest, write_all, writing
from kernelgrid.base.processes import die_with_parent, kill
from kernelgrid.base.redact import Redactor
from kernelgrid.base.text import MESSAGE_CAP, clip
from kernelgrid.base.verbose import explain
from kernelgrid.config.schema import Step, requirement
from kernelgrid.environments.pip_settings import PipSettings
from kernelgrid.model.words import CannotRun, State

RUNNER_NEEDS = Step(packages=["pytest>=7.4", "pluggy>=1.3", "pytest-xdist>=3.5"])
_OUR_PACKAGES = ("kernelgrid", "kernelrefs", "kernelsuites")
# uv leaves a build running when it is killed, so a shell ends its whole group.
_WITH_ITS_CHILDREN = ("/bin/sh", "-c", 'trap "kill -KILL 0" TERM; "$@" & wait $!', "sh")
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "uv.toml")


class Venv:
    def __init__(
        self, folder: Path, root: Path, python: str, steps: Sequence[Step], redactor: Redactor
    ) -> None:
        self._redactor = redactor
        self.folder = folder
        self.python = folder / "bin/python"
        self._root = root
        self._base = python or os.path.realpath(sys.executable)
        self._steps = [*steps, RUNNER_NEEDS]
        self._settings = PipSettings(os.environ)
        self._stamp = folder / "kernelgrid.stamp"

    def provide(self, *, refresh: bool, say: Callable[[str], None]) -> None:
        reason = "a refresh is asked for, by --refresh or CI" if refresh else self._why_stale()
        if not reason:
            say("reusing the environment")
            # A folder's code changes without a trace in its name or version.
            steps = [step for step in self._steps if self._copied_folders(step)]
        else:
            say("building the environment")
            explain(f"building {self.folder}, since {reason}")
            self._create()
            steps = self._steps
        with writing(self.folder):
            self._stamp.unlink(missing_ok=True)  # until the end, so that half an install shows
        for step in steps:
            say(self._redactor.mask(f"installing {', '.join(step.packages)}"))
            self._install(step, refresh)
        self._link_our_packages()
        write_all({self._stamp: json.dumps(self._fingerprint())})

    def _why_stale(self) -> str:
        """Why it must be built; nothing, if it can be reused."""
        try:
            built, wanted = dict(json.loads(self._stamp.read_text())), self._fingerprint()
        except (OSError, ValueError, TypeError):
            return "there is no finished build to reuse"
        changed = [part for part in wanted if built.get(part) != wanted[part]]
        return f"this has changed: {'; '.join(changed)}" if changed else ""

    def _fingerprint(self) -> dict[str, str]:
        """A digest of each thing that the build depends on."""
        interpreter = self.python.stat()
        paths = [
            path for step in self._steps for path in _paths(self._root, _words(step) + step.args)
        ]
        paths += [path / name for path in paths for name in _PROJECT_FILES]
        times = [path.stat().st_mtime_ns for path in paths if os.path.isfile(path)]
        return {
            "its folder": digest(str(self.folder)),
            "its Python": digest(self._base, interpreter.st_size, interpreter.st_mtime),
            "'install'": digest([step.model_dump() for step in self._steps]),
            "pip's or uv's settings": digest(self._settings.sources),
            "a file that 'install' names": digest(times),
        }

    def _copied_folders(self, step: Step) -> list[str]:
        paths = _paths(self._root, _words(step), editable=False)
        return [
            str(path) for path in paths if any(os.path.isfile(path / n) for n in _PROJECT_FILES)
        ]

    def _create(self) -> None:
        with writing(self.folder):
            if self.folder.exists():
                self._stamp.unlink(missing_ok=True)
                shutil.rmtree(self.folder)
        if error := self._uv(["venv", "--no-project", "--python", self._base, str(self.folder)]):
            raise CannotRun(State.INSTALL_FAILED, error)

    def _install(self, step: Step, refresh: bool) -> None:
        """Local wheels first; an index is asked only for what they leave open."""

        def attempt(*arguments: str, strategy: str = "unsafe-best-match") -> str:
            command = ["pip", "install", "--python", str(self.python), *step.args, *arguments]
            if refresh and "--no-index" not in arguments:
                command.append("--refresh")
            # Like pip, and unlike uv, look past the first index that knows a name.
            return self._uv(command, {"UV_INDEX_STRATEGY": strategy, **step.env})

        # uv builds a folder afresh only if the command line names it.
        packages = _words(step) + self._copied_folders(step)
        error = attempt("--no-index", *packages)
        if not error:
            return
        if self._settings.no_index:
            raise CannotRun(State.INSTALL_FAILED, error)

        named = [package for package in step.packages if requirement(package)]
        remote = [package for package in named if attempt("--no-index", "--no-deps", package)]
        usual = functools.partial(attempt, *packages)
        vendor = functools.partial(usual, "--index", step.index, strategy="unsafe-first-match")
        if not step.index:
            order = [usual]
        elif remote and not self._settings.has_own_index:
            order = [vendor, usual]  # PyPI may hold a stranger's package under a vendor's name
        else:
            order = [usual, vendor]
        errors = {}
        for source in order:
            errors[source] = source()
            if not errors[source]:
                return
        raise CannotRun(State.INSTALL_FAILED, errors.get(vendor) or errors[usual])

    def _uv(self, arguments: list[str], variables: dict[str, str] | None = None) -> str:
        """Run uv, and return what went wrong in its own words, if anything did."""
        explain(self._redactor.mask(f"running uv {shlex.join(arguments)}"))
        with subprocess.Popen(
            [*_WITH_ITS_CHILDREN, uv.find_uv_bin(), "--quiet", "--color=never", *arguments],
            cwd=self._root,
            env={**self._settings.variables, **(variables or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            start_new_session=True,
            preexec_fn=functools.partial(die_with_parent, signal.SIGTERM),
        ) as process:
            try:
                output = process.communicate()[0].strip()
            finally:
                kill(-process.pid)
        if process.returncode == 0:
            return ""
        error = clip(output, MESSAGE_CAP, self._redactor) or f"uv exited with {process.returncode}"
        explain(f"that failed: {error}")
        return error

    def _link_our_packages(self) -> None:
        """Give the environment the very copy that is running, and nothing that lies beside it."""
        links = self.folder / "linked"
        with writing(links):
            links.mkdir(exist_ok=True)
            for name in _OUR_PACKAGES:
                (links / name).unlink(missing_ok=True)
                spec = importlib.util.find_spec(name)
                if spec and spec.origin:
                    (links / name).symlink_to(Path(spec.origin).resolve().parent)
            for site in self.folder.glob("lib/*/site-packages"):
                (site / "kernelgrid.pth").write_text(
                    f"import sys; sys.path.insert(0, {str(links)!a})\n"
                )


def _paths(
    root: Path, words: list[str], *, editable: bool = True, depth: int = 10
) -> Iterator[Path]:
    """The files and folders that uv's arguments name, through requirement files too."""
    for option, word in zip(["", *words], words, strict=False):
        place = unquote(word.partition("file://")[2].partition(" ")[0]) or word.partition("[")[0]
        is_listing = option in ("-r", "-c", "--requirement", "--constraint")
        if is_listing and depth and os.path.isfile(root / place):
            text = re.sub(r"(?m)(^|\s)#.*", "", (root / place).read_text(errors="replace"))
            for base in {root, (root / place).parent}:  # for folders, and for nested files
                yield from _paths(base, text.split(), editable=editable, depth=depth - 1)
        is_path = (
            is_listing or place.startswith(".") or "/" in place or os.path.isfile(root / place)
        )
        if is_path and (editable or option not in ("-e", "--editable")):
            yield root / place


def _words(step: Step) -> list[str]:
    """An entry such as "-r requirements.txt" is two arguments."""
    split = (shlex.split(entry) if entry.startswith("-") else [entry] for entry in step.packages)
    return [word for words in split for word in words]

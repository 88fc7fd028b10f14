"""All that a step of `install` declares, through every file that uv reads for it."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from kernelgrid.config.foreign_toml import array, toml_of
from kernelgrid.config.schema import Step
from kernelgrid.environments import arguments, lock_files
from kernelgrid.environments.arguments import PROJECT_FILES, Argument
from kernelgrid.model.words import CannotRun

_LISTINGS = ("-r", "-c", "-b", "--override", "--exclude")
_ONLY_WATCHED = "watched"  # the role of a file whose edits count, but whose pins do not


class Declarations:
    """What one step asks for. Whatever cannot be read is left out, for uv to complain of."""

    def __init__(self, step: Step, root: Path, more: Iterable[Argument] = ()) -> None:
        self.step = step
        self.root = root
        self.arguments = arguments.of_step(step)
        self.requirements: list[Requirement] = []
        self.constraints: list[Requirement] = []
        self.overrides: list[Requirement] = []
        self.folders: dict[Argument, Path] = {}
        self.files: set[Path] = set()  # those that decide what is installed
        self.links: list[Path] = []  # folders of wheels
        self.indexes: list[str] = []
        self._seen: set[tuple[Path, str]] = set()
        for argument in (*self.arguments, *more):
            self._read(argument, root, "-r")

    @property
    def upgrades(self) -> bool:
        return any(argument.option in ("-U", "-P") for argument in self.arguments)

    def has(self, option: str) -> bool:
        return any(argument.option == option for argument in self.arguments)

    def _read(self, argument: Argument, base: Path, role: str) -> None:
        """`role` is the option that named the file in which the argument stands."""
        option, value = argument.option, argument.value or ""
        if argument.is_package:
            self._read_package(argument, role)
        elif option in _LISTINGS and (file := argument.path(base)):
            self._read_file(file, role if option == "-r" else option)
        elif option == "--group":
            file_name, _, group = value.rpartition(":")
            self._read_group(self.root / (file_name or "pyproject.toml"), group)
        elif option == "-f" and (folder := argument.path(base) or argument.path(self.root)):
            self.links.append(folder)
        elif option in ("-i", "--index"):
            self.indexes.append(value)
        elif option == "--config-file":
            self.files.add(base / value)

    def _read_package(self, argument: Argument, role: str) -> None:
        path = argument.path(self.root)
        if path and arguments.is_project(path):
            if role == "-r":
                self.folders[argument] = path
            self._read_project(path)
        elif path:
            self.files.add(path)
        pins = {"-r": self.requirements, "-c": self.constraints, "--override": self.overrides}
        if role in pins and (pin := _requirement(argument.value or "", path)):
            pins[role].append(pin)

    def _read_file(self, file: Path, role: str) -> None:
        if (file, role) in self._seen or not file.is_file():
            return
        self._seen.add((file, role))
        self.files.add(file)
        if role == "-c" and lock_files.is_lock(file):
            with contextlib.suppress(CannotRun):  # the installer says so
                self.constraints += lock_files.pins_in(file)
        elif file.name in PROJECT_FILES:
            self._read_project(file.parent)
            for text in array(toml_of(file), "project", "dependencies"):
                self._read_package(Argument("", str(text)), role)
        elif file.suffix != ".toml":
            with contextlib.suppress(OSError):
                for line in arguments.lines_of(file):
                    self._read(arguments.of_line(line), file.parent, role)

    def _read_group(self, file: Path, group: str) -> None:
        if (file, group) in self._seen:
            return
        self._seen.add((file, group))
        self.files.add(file)
        for entry in array(toml_of(file), "dependency-groups", group):
            if isinstance(entry, dict):
                self._read_group(file, str(entry.get("include-group")))
            else:
                self._read_package(Argument("", str(entry)), "-r")

    def _read_project(self, folder: Path) -> None:
        """Note a project's own files, and the lists that they may take its dependencies from."""
        scripts = [folder / name for name in PROJECT_FILES if os.path.isfile(folder / name)]
        self.files.update(scripts)
        text = " ".join(script.read_text(errors="replace") for script in scripts)
        lists = [*folder.glob("requirements*.txt"), *folder.glob("requirements/*.txt")]
        for name in set(re.findall(r"\w[\w./-]*\.(?:txt|in)\b", text)):
            lists += [folder / name, *folder.glob(f"*/{name}")]
        for file in lists:
            if file.name != "CMakeLists.txt" and file.name.count(".") == 1:
                self._read_file(file.resolve(), _ONLY_WATCHED)


def named(package: str, requirements: Iterable[Requirement]) -> list[Requirement]:
    """Pick the requirements that are about this package."""
    name = canonicalize_name(package)
    return [one for one in requirements if canonicalize_name(one.name) == name]


def _requirement(text: str, path: Path | None) -> Requirement | None:
    if path and "@" not in text:
        with contextlib.suppress(InvalidWheelFilename):
            return Requirement(f"{parse_wheel_filename(path.name)[0]} @ {path.as_uri()}")
        return None
    try:
        return Requirement(text)
    except InvalidRequirement:
        return None

"""Rewrites a step's arguments, so that uv installs its folders from their copies."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from kernelgrid.base.files import digest, write_all
from kernelgrid.environments import arguments
from kernelgrid.environments.arguments import Argument
from kernelgrid.environments.declarations import Declarations


class Relocation:
    """`copies` has the copy of each folder. Requirement files are written into `scratch`."""

    def __init__(self, step: Declarations, copies: Mapping[Path, Path], scratch: Path) -> None:
        self._step = step
        self._scratch = scratch
        self._begun: set[Path] = set()
        self.moved = {
            argument: argument.moved_to(copies[folder])
            for argument, folder in step.folders.items()
            if folder in copies
        }

    def arguments(self) -> list[Argument]:
        """The copies stand in a file, since uv always rebuilds a folder on its command line."""
        given = self._step.arguments
        kept = [self._with_listing(one, self._step.root) for one in given if one not in self.moved]
        if lines := [_line(self.moved[one]) for one in given if one in self.moved]:
            kept.append(Argument("-r", str(self._write(lines))))
        return kept

    def _with_listing(self, argument: Argument, base: Path) -> Argument:
        """Point `-r` at a rewritten file, if its own file leads to a folder."""
        file = argument.path(base) if argument.option == "-r" else None
        if not file or file in self._begun or not file.is_file() or file.suffix == ".toml":
            return argument
        self._begun.add(file)
        lines, has_moved = [], False
        for line in arguments.lines_of(file):
            old = arguments.of_line(line)
            new = self.moved.get(old) or self._with_listing(old, file.parent)
            if new != old:
                line, has_moved = _line(new), True
            elif old.option in ("-r", "-c", "-f") and (path := old.path(file.parent)):
                line = _line(replace(old, value=str(path)))
            lines.append(line)
        self._begun.remove(file)
        return replace(argument, value=str(self._write(lines))) if has_moved else argument

    def _write(self, lines: list[str]) -> Path:
        file = self._scratch / f"{digest(lines)}.txt"
        write_all({file: "\n".join(lines)})
        return file


def _line(argument: Argument) -> str:
    return f"{argument.spelling} {argument.value}".strip()

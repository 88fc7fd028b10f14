"""Lays a virtual environment over a base: it gets what the base lacks, and sees the rest."""

from __future__ import annotations

import contextlib
import re
import shlex
import tempfile
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from packaging.utils import canonicalize_name

from kernelgrid.base.files import digest, writing
from kernelgrid.environments.bases import conflicts, stand_ins
from kernelgrid.environments.bases.conflicts import TORCH
from kernelgrid.environments.bases.interpreter import Base
from kernelgrid.environments.declarations import Declarations
from kernelgrid.environments.site_packages import installed_in
from kernelgrid.model.words import CannotRun


class Overlay:
    """`named` has the packages that `install` asks for, and `unchecked` those whose pins yield."""

    def __init__(
        self, base: Base, folder: Path, named: Collection[str], unchecked: Collection[str]
    ) -> None:
        self.base = base
        self._folder = folder
        self._named = set(map(canonicalize_name, named))
        self._unchecked = set(map(canonicalize_name, unchecked))

    @property
    def digest(self) -> str:
        return digest(self.base.digest, sorted(self._unchecked))

    @contextlib.contextmanager
    def installing(
        self, step: Declarations, variables: Mapping[str, str]
    ) -> Iterator[dict[str, str]]:
        """Let uv take the base's packages for installed. Yields the variables that it needs."""
        if self._has_torch and TORCH not in self._unchecked:
            conflicts.refuse_another_torch(self.base, step)
        self.link()
        with tempfile.TemporaryDirectory() as scratch:
            try:
                with writing(self._site):
                    for name in self._inherited():
                        stand_ins.put_in(self._site, name, self.base.packages[name])
                yield {
                    "PATH": self.base.with_its_programs(variables.get("PATH", "")),
                    **self._hold_torch(Path(scratch), variables),
                }
            except CannotRun as why:
                raise CannotRun(why.state, self._explained(why.reason)) from None
            finally:
                stand_ins.remove_from(self._site)
        conflicts.refuse_unasked(self.base, installed_in(self._folder), self._named)
        self.link()

    def link(self) -> None:
        """Make the environment's Python see the base's packages."""
        with writing(self._site):
            for name, text in self._hook_files("_kernelgrid_base").items():
                (self._site / name).write_text(text)

    def add_commands(self) -> None:
        """Give it the base's commands, such as torchrun, which there would miss what was added."""
        python = shlex.quote(str(self._folder / "bin/python"))
        for name in self._inherited():
            for command, target in self.base.packages[name].scripts.items():
                path = self._folder / "bin" / Path(command).name
                found = re.match(r"([\w.]+)\s*:\s*([\w.]+)", target)
                if found and not path.exists():
                    with writing(path):
                        path.write_text(_command(python, *found.groups()))
                        path.chmod(0o755)

    def notices(self) -> list[str]:
        return list(conflicts.notices(self.base, installed_in(self._folder)))

    @property
    def _site(self) -> Path:
        return next(self._folder.glob("lib/*/site-packages"))

    @property
    def _has_torch(self) -> bool:
        return TORCH in self.base.packages

    def _inherited(self) -> list[str]:
        own = {package.name for package in installed_in(self._folder)}
        return [name for name in self.base.packages if name not in own]

    def _hook_files(self, module: str) -> dict[str, str]:
        base = self.base
        replaced = base.packages.keys() - self._inherited()
        skipped = [file for name in sorted(replaced) for file in base.packages[name].pth_files]
        skipped.append("kernelgrid.pth")  # where the base is another environment of ours
        arguments = (base.path, base.sites, skipped, str(self._folder / "bytecode"))
        return {
            f"{module}.py": Path(__file__).with_name("startup_hook.py").read_text(),
            # Last by name, so that the environment's editable installs come first on the path.
            f"~{module}.pth": f"import {module}; {module}.add_base{arguments!a}\n",
        }

    def _hold_torch(self, scratch: Path, variables: Mapping[str, str]) -> dict[str, str]:
        """Answer every request for torch with a wheel that only points to the base.

        That holds for --upgrade too, and for an isolated build, which would fetch its own.
        """
        if not (self._has_torch and stand_ins.can_stand_in(self.base.packages[TORCH])):
            return {}
        hook = self._hook_files("_kernelgrid_base_torch")
        wheel = stand_ins.wheel_in(scratch, TORCH, self.base.packages[TORCH], hook)
        pin = f"{TORCH} @ {wheel.as_uri()}"
        needs = conflicts.needs_of_torch(self.base)
        free = self._named | self._unchecked
        lists = {
            "UV_BUILD_CONSTRAINT": [pin],
            "UV_CONSTRAINT": [
                pin,
                *(str(n) for n in needs if canonicalize_name(n.name) not in free),
            ],
        }
        if TORCH in self._unchecked:
            lists["UV_OVERRIDE"] = [pin]
        added = {}
        for variable, lines in lists.items():
            file = scratch / f"{variable.lower()}.txt"
            file.write_text("\n".join(lines))
            added[variable] = f"{variables.get(variable, '')} {file.as_uri()}".strip()
        return added

    def _explained(self, reason: str) -> str:
        if not self._has_torch or not re.search("No solution found|conflicting URLs", reason):
            return reason
        notes = [
            f"The base's torch needs {need}. To replace that regardless, name it in 'install'."
            for need in conflicts.needs_of_torch(self.base)
            if _mentions(reason, need.name)
        ]
        if _mentions(reason, TORCH):
            notes.append(f"Note that {conflicts.about_torch(self.base)}")
        return "\n".join([reason, *notes])


def _mentions(text: str, package: str) -> bool:
    return bool(re.search(rf"(?<![\w/.-]){re.escape(canonicalize_name(package))}(?![\w-])", text))


def _command(python: str, module: str, function: str) -> str:
    """A script that sh hands over to Python, since a #! line cannot hold every path."""
    return (
        f"#!/bin/sh\n'''exec' {python} \"$0\" \"$@\"\n' '''\n"
        f"import sys\nfrom {module} import {function.partition('.')[0]}\n"
        f"if __name__ == '__main__':\n    sys.exit({function}())\n"
    )

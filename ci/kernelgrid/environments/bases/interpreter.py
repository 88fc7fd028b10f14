"""Finds the interpreter that `base` names, and asks it what it has."""

from __future__ import annotations

import glob
import json
import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from kernelgrid.base.files import digest
from kernelgrid.base.plain_data import from_plain
from kernelgrid.base.text import last_lines
from kernelgrid.model.words import CannotRun, State

_OLDEST = (3, 10)
_PRINT_VERSION = "import platform; print('\\nPython ' + platform.python_version())"


@dataclass(frozen=True)
class BasePackage:
    version: str
    requires: list[str]
    extras: list[str]
    entry_points: str  # the text of entry_points.txt
    scripts: dict[str, str]  # by the name of each command: "module:function"
    pth_files: list[str]
    checksum: int  # of its list of files, which tells two builds of one version apart


@dataclass(frozen=True)
class Base:
    name: str  # as matrix.toml has it
    version: str
    python: str
    path: list[str]  # its sys.path
    sites: list[str]  # those entries whose .pth files count
    packages: dict[str, BasePackage]

    @property
    def digest(self) -> str:
        return digest(asdict(self))

    @property
    def versions(self) -> dict[str, str]:
        return {name: package.version for name, package in self.packages.items()}

    def with_its_programs(self, path: str) -> str:
        """Put its programs on a PATH. If they are there, the order stays, as /usr/bin's must."""
        programs = os.path.dirname(self.python)
        return path if programs in path.split(os.pathsep) else f"{programs}{os.pathsep}{path}"


def find_base(name: str, root: Path, variables: Mapping[str, str]) -> Base:
    """Raise CannotRun unless `name` is a Python that an environment can be built on."""
    python = _locate(name, root, variables)
    version = _ask(python, _PRINT_VERSION, r"Python (\d+\.\d+.*)", variables)
    if tuple(map(int, version.split(".")[:2])) < _OLDEST:
        reason = f"the base {name} is Python {version}, and tests need 3.10 or later"
        raise CannotRun(State.MISMATCH, reason)
    script = Path(__file__).with_name("survey_script.py").read_text()
    answer = json.loads(_ask(python, script, r'(\{"python": .*)', variables))
    return from_plain(Base, {"name": name, "version": version, **answer})


def _locate(name: str, root: Path, variables: Mapping[str, str]) -> str:
    """`name` is a program on the PATH, an interpreter, or its environment's folder."""
    if "/" not in name and (program := shutil.which(name, path=variables.get("PATH"))):
        return os.path.abspath(program)
    # Links are not followed: a virtual environment's Python is one, to another environment.
    path = os.path.normpath(root / os.path.expanduser(name))
    pattern = os.path.normpath(os.path.join(glob.escape(str(root)), os.path.expanduser(name)))
    places = [path] if os.path.exists(path) else sorted(glob.glob(pattern))
    if len(places) > 1:
        raise _unusable(name, f"could be any of {', '.join(places)}. Name one of them.")
    for place in places:
        for python in (place, f"{place}/bin/python", f"{place}/bin/python3"):
            if os.path.isfile(python):
                return python
        raise _unusable(name, "is a folder without bin/python. Name an interpreter.")
    raise _unusable(name, "is not on this machine. Name an interpreter, or its environment.")


def _ask(python: str, script: str, answer: str, variables: Mapping[str, str]) -> str:
    """Run a script, and return the line that matches `answer`. Start-up may print others."""
    try:
        done = subprocess.run(
            [python, "-B", "-c", script],
            cwd="/",  # so that no module of the project stands in for one that the script needs
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
        )
    except OSError as error:
        raise _unusable(python, f"does not start: {error.strerror}") from None
    found = re.search(f"(?m)^{answer}$", done.stdout)
    if done.returncode or not found:
        complaint = last_lines(done.stderr, 5) or "it printed no answer"
        raise _unusable(python, f"is not a working Python: {complaint}")
    return found[1]


def _unusable(name: str, problem: str) -> CannotRun:
    return CannotRun(State.INSTALL_FAILED, f"the base {name} {problem}")

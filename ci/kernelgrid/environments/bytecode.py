"""Gives a new environment the bytecode that others have compiled from the very same files.

uv links each installed file from its cache, and compiles nothing. So every environment would
spend seconds on compiling the same torch again. Python checks bytecode against its source, and
replaces the file instead of writing into it, so environments cannot spoil each other's.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from kernelgrid.environments.site_packages import installed_in

# Not what pytest has rewritten, which keeps the lender's paths for tracebacks.
_COMPILED = re.compile(r"(?P<module>[^.]+)\.cpython-\d+\.pyc")


def borrow_bytecode(venv: Path, lenders: Sequence[Path]) -> None:
    """Whatever goes wrong here, Python just compiles for itself."""
    offers: dict[str, str] = {}
    for package in installed_in(venv):
        info = package.info.relative_to(venv)  # which names the versions of Python and the package
        sites = [other / info.parent for other in lenders if os.path.exists(other / info)]
        with contextlib.suppress(OSError):
            files = package.files() if sites else {}
            for folder in {os.path.dirname(file) for file in files if file.endswith(".py")}:
                if not folder.startswith(("..", "/")):
                    twins = [site / folder for site in sites]
                    offers |= _offers_for(package.info.parent / folder, twins)
    if offers:
        # Only the environment's own Python can read its bytecode, and a damaged file may crash it.
        script = Path(__file__).with_name("bytecode_script.py")
        with contextlib.suppress(OSError):
            subprocess.run(
                [venv / "bin/python", "-I", "-S", "-B", script],
                input=json.dumps(offers).encode(),
                capture_output=True,
            )


def _offers_for(folder: Path, twins: list[Path]) -> dict[str, str]:
    """For each file of bytecode that `folder` lacks, one that a twin has made from its source."""
    found = set(_compiled_in(folder))
    offers = {}
    for twin in twins:
        for name, source in _compiled_in(twin).items():
            with contextlib.suppress(OSError):  # the lender is being built again, or is not ours
                if name not in found and os.path.samefile(twin / source, folder / source):
                    offers[f"{folder}/__pycache__/{name}"] = f"{twin}/__pycache__/{name}"
                    found.add(name)
    return offers


def _compiled_in(folder: Path) -> dict[str, str]:
    """The name of each source file, by that of its bytecode."""
    try:
        matches = map(_COMPILED.fullmatch, os.listdir(folder / "__pycache__"))
    except OSError:
        return {}
    return {match[0]: f"{match['module']}.py" for match in matches if match}

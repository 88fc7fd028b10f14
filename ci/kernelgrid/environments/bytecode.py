"""Gives a new environment the bytecode that others have compiled from the very same files.

uv links each installed file from its cache, and compiles nothing. So every environment would
spend seconds on compiling the same torch again. Python checks bytecode against its source, and
replaces the file instead of writing into it, so environments cannot spoil each other's.
"""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

from kernelgrid.environments.site_packages import installed_in

# Not what pytest has rewritten, which keeps the lender's paths for tracebacks.
_COMPILED = re.compile(r"(?P<module>[^.]+)\.cpython-\d+\.pyc")


def borrow_bytecode(venv: Path, lenders: Sequence[Path]) -> None:
    for package in installed_in(venv):
        info = package.info.relative_to(venv)  # which names the versions of Python and the package
        sites = [other / info.parent for other in lenders if (other / info).exists()]
        with contextlib.suppress(OSError):  # without bytecode, Python compiles
            files = package.files() if sites else {}
            for folder in {os.path.dirname(file) for file in files if file.endswith(".py")}:
                if not folder.startswith(("..", "/")):
                    _fill(package.info.parent / folder, [site / folder for site in sites])


def _fill(folder: Path, twins: list[Path]) -> None:
    """Link into `folder` what was compiled in the same folder of other environments."""
    linked = set(_compiled_in(folder))
    for twin in twins:
        for name, source in _compiled_in(twin).items():
            with contextlib.suppress(OSError):  # the lender is being built again, or is not ours
                if name not in linked and os.path.samefile(twin / source, folder / source):
                    (folder / "__pycache__").mkdir(exist_ok=True)
                    os.link(twin / "__pycache__" / name, folder / "__pycache__" / name)
                    linked.add(name)


def _compiled_in(folder: Path) -> dict[str, str]:
    """The name of each source file, by that of its bytecode."""
    try:
        matches = map(_COMPILED.fullmatch, os.listdir(folder / "__pycache__"))
    except OSError:
        return {}
    return {match[0]: f"{match['module']}.py" for match in matches if match}

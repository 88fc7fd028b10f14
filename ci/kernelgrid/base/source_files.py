"""Tells the user's source files from those of libraries."""

from __future__ import annotations

import os
import re
from pathlib import Path

_INSTALLED = re.compile(r".*[/\\](?:site|dist)-packages[/\\]")
_PYTHON_OR_OURS = re.compile(
    r"^<|(?:^|/)(?:lib(?:64)?/python\d[\w.]*|\.nox|kernelgrid/(?:base|runner)|kernelsuites/engine)/"
)


def below_site_packages(path: str) -> str:
    """Such as "torch/nn/functional.py". Empty for a file that is not installed."""
    match = _INSTALLED.match(path)
    return path[match.end() :] if match else ""


def is_library(path: str) -> bool:
    """By its path alone, which may be another machine's."""
    return bool(_INSTALLED.match(path) or _PYTHON_OR_OURS.search(path))


def in_project(path: str, root: Path) -> str:
    """The path from the root to a file of the project; nothing, for any other file.

    An installed copy of such a file stands for its source.
    """
    if installed := below_site_packages(path):
        places = [installed, f"src/{installed}", f"python/{installed}"]
    else:
        place = os.path.relpath(root / path, root)
        places = [] if place.startswith("../") or is_library(place) else [place]
    return next((place for place in places if os.path.isfile(root / place)), "")

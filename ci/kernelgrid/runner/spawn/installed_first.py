"""Keeps a folder of the checkout from being imported in place of an installed package.

pytest puts the folders of tests and of conftest.py first on the path, and Python puts a script's
there. The checkout has another version than the column names, or lacks what was compiled.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder

from kernelgrid.protocol.entry import COPIES, GUARDED_VARIABLE


class InstalledFirst:
    """A finder that looks for some modules everywhere but in the checkout."""

    def __init__(self, root: str, modules: Sequence[str]) -> None:
        self._root = root
        self._modules = set(modules)
        chosen = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        self._chosen = set(map(os.path.realpath, chosen))

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self._modules:
            return None
        elsewhere = [entry for entry in sys.path if not self._is_checkout(entry)]
        if not self._is_shadowed(name):
            return None
        spec = PathFinder.find_spec(name, elsewhere)
        if spec and spec.origin:
            return spec
        # An editable install may have a finder of its own, which comes after the path's.
        for finder in sys.meta_path[sys.meta_path.index(PathFinder) + 1 :]:
            if found := finder.find_spec(name, None):
                return found
        return spec

    def _is_shadowed(self, name: str) -> bool:
        """If it is not, the usual finders do their work, pytest's rewriting of asserts included."""
        checkout = [entry for entry in sys.path if self._is_checkout(entry)]
        return PathFinder.find_spec(name, checkout) is not None

    def _is_checkout(self, entry: str) -> bool:
        path = os.path.realpath(entry)
        if path in self._chosen or not f"{path}/".startswith(os.path.join(self._root, "")):
            return False
        inside = path[len(self._root) :]
        return not inside.endswith(("site-packages", "dist-packages")) and COPIES not in inside


def guard_imports() -> None:
    """Put the finder in place, if this run has modules to guard and it is not there yet."""
    guarded = os.environ.get(GUARDED_VARIABLE)
    if guarded and not any(isinstance(finder, InstalledFirst) for finder in sys.meta_path):
        # Behind the finders that editable installs put first, which never look at the path.
        sys.meta_path.insert(sys.meta_path.index(PathFinder), InstalledFirst(**json.loads(guarded)))

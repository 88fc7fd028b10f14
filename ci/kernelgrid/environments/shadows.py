"""Which installed modules a folder of the checkout must not stand in for."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from kernelgrid.config.schema import Env
from kernelgrid.environments.declarations import Declarations
from kernelgrid.protocol.entry import GUARDED_VARIABLE
from kernelgrid.protocol.inventory import Inventory

# Wheels ship folders of these names by mistake, and a project has its own.
_COMMON = {"tests", "test", "docs", "examples", "benchmarks", "scripts", "tools", "utils", "src"}


class Shadows:
    """Guards the modules of the packages that an environment names, or builds from a copy."""

    def __init__(self, env: Env, steps: Sequence[Declarations], inventory: Inventory) -> None:
        named = {canonicalize_name(pin.name) for step in steps for pin in step.requirements}
        folders = {str(folder) for step in steps for folder in step.folders.values()}
        imported = {module.partition(".")[0] for module in (*env.imports, *env.preload)}
        excused = set(map(canonicalize_name, env.unchecked))
        self._released: dict[str, str] = {}  # by module: its package, and the version
        self._built: set[str] = set()
        for name, package in inventory.packages.items():
            is_wanted = name in named or package.folder in folders
            # A folder's plain Python is the same in the checkout as where it is installed.
            if name in excused or (package.folder and not package.is_built):
                continue
            modules = set(package.modules) - _COMMON
            for module in modules if is_wanted else modules & imported:
                if package.folder:
                    self._built.add(module)
                else:
                    self._released[module] = f"{name} {inventory.versions[name]}"
        self._own_paths = env.pythonpath

    def variables(self, root: Path) -> dict[str, str]:
        modules = sorted({*self._released, *self._built})
        guarded = {"root": str(root.resolve()), "modules": modules}
        return {GUARDED_VARIABLE: json.dumps(guarded)} if modules else {}

    def notices(self, root: Path) -> Iterator[str]:
        """Warn where the tests import a release, although the project has that module too."""
        chosen = {(root / path).resolve() for path in self._own_paths}
        for module, package in sorted(self._released.items()):
            for place in (f"{module}/__init__.py", f"{module}.py", f"src/{module}/__init__.py"):
                shown = place.removesuffix("__init__.py")
                if (root / place).is_file() and (root / shown).resolve().parent not in chosen:
                    yield f"tests import the installed {package}, and not the project's {shown}"

"""Acts on modules once they are imported, without importing them."""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection, Sequence
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, cast

Action = Callable[[ModuleType], None]


class AfterImport:
    """A finder. To import torch early would come before the variables that a conftest.py sets."""

    def __init__(self, names: Collection[str], action: Action) -> None:
        self._names = names
        self._action = action
        self._sought: set[str] = set()
        sys.meta_path.insert(0, self)
        for module in filter(None, map(sys.modules.get, names)):
            action(module)

    def close(self) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._names or name in self._sought:
            return None
        self._sought.add(name)  # since this finder is among those that it asks
        try:
            finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec = next(filter(None, (one.find_spec(name, path, target) for one in finders)), None)
        finally:
            self._sought.discard(name)
        if spec and spec.loader:
            spec.loader = cast(Loader, _ActingLoader(spec, spec.loader, self._action))
        return spec


class _ActingLoader:
    def __init__(self, spec: ModuleSpec, loader: Loader, action: Action) -> None:
        self._spec = spec
        self._loader = loader
        self._action = action

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._spec.loader = self._loader
        self._loader.exec_module(module)
        self._action(module)

"""Gives each test an id that is the same on every machine, which pytest's own is not."""

from __future__ import annotations

import importlib.util
import os
from collections.abc import Iterable
from pathlib import Path

import pytest

from kernelgrid.base.redact import Redactor
from kernelgrid.base.text import printable
from kernelgrid.model.test_ids import UniqueIds
from kernelgrid.runner.plugin.cases import without_addresses

_FILES_AND_FOLDERS = (pytest.File, pytest.Session, getattr(pytest, "Directory", pytest.Package))


class Names:
    def __init__(self, redactor: Redactor) -> None:
        self.root = Path.cwd()
        self.ids: dict[pytest.Item, str] = {}
        self._redactor = redactor
        self._modules: dict[Path, str] = {}  # what --pyargs names, by location
        self._places: dict[Path, str] = {}
        self._unique = UniqueIds()

    def add_modules(self, arguments: Iterable[str]) -> None:
        """Name the tests under these arguments of --pyargs by their module."""
        for argument in arguments:
            module = argument.partition("::")[0]
            self._modules |= dict.fromkeys(_locations(module), module)

    @property
    def modules(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self._modules.values()))

    def is_in_module(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self._modules))

    def id_of(self, item: pytest.Item) -> str:
        if item not in self.ids:
            callspec = getattr(item, "callspec", None)
            parameters = callspec.params.values() if callspec else ()
            name = self._redactor.mask_parameters(self.name_of(item), parameters)
            self.ids[item] = self._unique(name)
        return self.ids[item]

    def name_of(self, node: pytest.Item | pytest.Collector) -> str:
        names: list[str] = []
        for part in reversed(node.listchain()):
            if isinstance(part, _FILES_AND_FOLDERS):
                break
            names.insert(0, part.name)
        return printable(without_addresses("::".join([self.place_of(node.path), *names])))

    def place_of(self, path: Path) -> str:
        """How ids spell a file or a folder."""
        if path not in self._places:
            self._places[path] = os.path.relpath(path, self.root)
            for location, module in self._modules.items():
                if path.is_relative_to(location):
                    below = path.relative_to(location).parts
                    self._places[path] = ".".join([module, *below]).removesuffix(".py")
        return self._places[path]


def _locations(module: str) -> list[Path]:
    try:
        spec = None if os.path.exists(module) else importlib.util.find_spec(module)
    except (ImportError, ValueError):
        return []  # pytest reports it
    if spec is None:
        return []
    places = spec.submodule_search_locations or [spec.origin or ""]
    return [Path(os.path.abspath(place)) for place in places if place]

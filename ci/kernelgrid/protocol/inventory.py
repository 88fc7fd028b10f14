"""What an environment says is installed in it."""

from __future__ import annotations

import json
from dataclasses import dataclass

from kernelgrid.base.plain_data import from_plain, to_plain


@dataclass(frozen=True)
class Package:
    modules: list[str]  # the top-level ones
    folder: str  # the project folder that it was installed from, if any
    is_built: bool  # whether it came from a folder, and has binaries that the folder lacks
    requires: list[str]  # given only for one from a folder


@dataclass(frozen=True)
class Inventory:
    versions: dict[str, str]  # of each package, and of `python`
    packages: dict[str, Package]

    def dumps(self) -> str:
        return json.dumps(self, default=to_plain)

    @classmethod
    def loads(cls, text: str) -> Inventory:
        return from_plain(cls, json.loads(text))

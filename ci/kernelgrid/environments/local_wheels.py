"""Wheels and source archives on this machine, which can be built again under the same name."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from packaging.utils import canonicalize_name

from kernelgrid.environments.site_packages import Installed

_ARCHIVE = re.compile(r"(?P<name>.+?)-(?P<version>\d[^-]*)(-.+\.whl|\.tar\.gz|\.zip)")


class LocalWheels:
    """`links` are folders of archives, and `indexes` have such a folder for each package."""

    def __init__(self, links: Iterable[Path], indexes: Iterable[Path]) -> None:
        self._archives = [found for folder in links for found in _archives(folder)]
        self._indexes = list(indexes)

    @property
    def names(self) -> set[str]:
        """The packages that the folders of archives offer."""
        return {name for name, _, _ in self._archives}

    def stamps(self, package: Installed) -> list[tuple[str, int, int]]:
        """The size and time of each file that a package may have been installed from."""
        in_indexes = (found for index in self._indexes for found in _archives(index / package.name))
        stamps = set()
        for name, version, path in (*self._archives, *in_indexes):
            if (name, version) == (package.name, package.version):
                with contextlib.suppress(OSError):
                    stat = path.stat()
                    stamps.add((path.name, stat.st_size, stat.st_mtime_ns))
        return sorted(stamps)


def _archives(folder: Path) -> Iterator[tuple[str, str, Path]]:
    with contextlib.suppress(OSError):
        for name in os.listdir(folder):
            if found := _ARCHIVE.fullmatch(name):
                yield canonicalize_name(found["name"]), found["version"], folder / name

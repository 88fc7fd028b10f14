"""What an installer has put into a virtual environment, read without starting its Python."""

from __future__ import annotations

import csv
import json
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlparse

from packaging.utils import canonicalize_name


@dataclass(frozen=True)
class Installed:
    """One distribution."""

    info: Path  # its .dist-info folder
    name: str
    version: str
    origin: str  # the text of direct_url.json; empty if it came from an index

    @property
    def folder(self) -> Path | None:
        """The project folder that it was built from."""
        origin = json.loads(self.origin or "{}")
        return Path(unquote(urlparse(origin["url"]).path)) if "dir_info" in origin else None

    @property
    def is_editable(self) -> bool:
        return bool(json.loads(self.origin or "{}").get("dir_info", {}).get("editable"))

    def files(self) -> dict[str, str]:
        """The hash of each file, by its path in site-packages."""
        with (self.info / "RECORD").open(newline="", errors="replace") as record:
            return {row[0]: row[1] for row in csv.reader(record) if len(row) > 1}


def installed_in(venv: Path) -> list[Installed]:
    found = []
    for info in sorted(venv.glob("lib/*/site-packages/*.dist-info")):
        name, _, version = info.stem.rpartition("-")
        origin = info / "direct_url.json"
        text = origin.read_text() if origin.exists() else ""
        found.append(Installed(info, canonicalize_name(name), version, text))
    return found

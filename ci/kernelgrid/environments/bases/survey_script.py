"""Run by a base's own Python: prints, as JSON, where it finds packages and what it finds."""

from __future__ import annotations

import json
import os
import re
import site
import sys
import zlib
from importlib import metadata


def survey() -> dict[str, object]:
    path = [entry for entry in sys.path if entry]
    packages: dict[str, object] = {}
    for distribution in metadata.distributions(path=path):
        fields = distribution.metadata
        if fields and "Name" in fields and "Version" in fields:
            name = re.sub(r"[-_.]+", "-", fields["Name"]).lower()
            packages.setdefault(name, _describe(distribution))
    sites = [*site.getsitepackages(), site.getusersitepackages()]
    return {
        "python": sys.executable,
        "path": path,
        "sites": [entry for entry in path if entry in sites],
        "packages": packages,
    }


def _describe(distribution: metadata.Distribution) -> dict[str, object]:
    record = distribution.read_text("RECORD") or ""
    return {
        "version": distribution.version,
        "requires": distribution.requires or [],
        "extras": distribution.metadata.get_all("Provides-Extra") or [],
        "entry_points": distribution.read_text("entry_points.txt") or "",
        "scripts": {
            point.name: point.value
            for point in distribution.entry_points
            if point.group == "console_scripts"
        },
        "pth_files": re.findall(r"(?m)^([^/,]+\.pth),", record),
        "checksum": zlib.crc32(os.fsencode(record)),
    }


if __name__ == "__main__":
    print("\n" + json.dumps(survey()))

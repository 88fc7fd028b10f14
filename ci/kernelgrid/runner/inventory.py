"""Prints, as JSON, the version of Python and all that it has installed."""

from __future__ import annotations

import importlib.metadata
import json
import platform
import re
import sys
from pathlib import Path
from urllib.parse import unquote, urlparse

from kernelgrid.protocol.entry import COPIES
from kernelgrid.protocol.inventory import Inventory, Package

# In a RECORD: a package's __init__.py, a module, or an extension, at the top of site-packages.
_MODULE = re.compile(r"(?m)^(\w+)(?:/__init__\.py|\.py|(?:\.[\w-]+)?\.so),")


def take_inventory() -> Inventory:
    versions, packages = {"python": platform.python_version()}, {}
    # The last entry is the project's root, where a leftover egg-info would pass for an install.
    for distribution in importlib.metadata.distributions(path=sys.path[:-1]):
        metadata = distribution.metadata
        if metadata and "Name" in metadata and "Version" in metadata:
            name = re.sub(r"[-_.]+", "-", metadata["Name"]).lower()
            if name not in versions:
                versions[name] = metadata["Version"]
                packages[name] = _describe(distribution, name)
    return Inventory(dict(sorted(versions.items())), packages)


def _describe(distribution: importlib.metadata.Distribution, name: str) -> Package:
    record = distribution.read_text("RECORD") or ""
    modules = {module for module in _MODULE.findall(record) if not module.startswith("__")}
    folder = _folder_of(distribution)
    if not folder:
        return Package(sorted(modules), "", is_built=False, requires=[])
    is_in_a_copy = f"/{COPIES}/" in folder and (not modules or ".pth," in record)
    if is_in_a_copy:  # it is editable, so its RECORD does not list them
        modules.update((distribution.read_text("top_level.txt") or "").split())
        modules.update(_packages_in(Path(folder)), [name.replace("-", "_")])
    is_built = is_in_a_copy or bool(re.search(r"\.so(\.\d+)*,", record))
    return Package(sorted(modules), folder, is_built, distribution.requires or [])


def _folder_of(distribution: importlib.metadata.Distribution) -> str:
    try:
        origin = json.loads(distribution.read_text("direct_url.json") or "{}")
        return unquote(urlparse(origin["url"]).path) if "dir_info" in origin else ""
    except (ValueError, KeyError, TypeError):
        return ""


def _packages_in(folder: Path) -> list[str]:
    found = (folder.glob(f"{parent}/*/__init__.py") for parent in ("src", "python"))
    return [file.parent.name for files in found for file in files]


if __name__ == "__main__":
    print(f"\n{take_inventory().dumps()}")

"""Prints, as JSON, the versions of Python and of all that it has installed."""

from __future__ import annotations

import importlib.metadata
import json
import platform
import re
import sys


def installed_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    # The last entry is the project's root, where a leftover egg-info would pass for an install.
    for distribution in importlib.metadata.distributions(path=sys.path[:-1]):
        metadata = distribution.metadata
        if metadata and "Name" in metadata and "Version" in metadata:
            name = re.sub(r"[-_.]+", "-", metadata["Name"]).lower()
            versions.setdefault(name, metadata["Version"])
    return dict(sorted(versions.items()))


if __name__ == "__main__":
    print(f"\n{json.dumps(installed_versions())}")

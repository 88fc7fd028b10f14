"""Gives a container the very kernelgrid that is running, without touching the image's Python."""

from __future__ import annotations

import os
import shlex
import sysconfig
from importlib import metadata
from pathlib import Path

import uv

from kernelgrid.base.files import writing
from kernelgrid.environments.venv import our_packages

# As in pyproject.toml. Under Nox's script mode, kernelgrid has no metadata to read them from.
DEPENDENCIES = (
    *("beautifulsoup4", "junitparser", "nox", "packaging", "pydantic"),
    *("rich", "tomlkit", "typing-extensions", "uv"),
)
# It follows the lines that set its variables.
_START = """
set -e
trap 'exit 143' TERM INT HUP  # a container's first process ignores a signal with no handler
trap 'chown -hR "$(stat -c %u:%g "$folder")" "${folder%/*}" 2>/dev/null' EXIT  # on a failure
(
    unset UV_CONSTRAINT UV_OVERRIDE UV_SYSTEM_PYTHON UV_PYTHON_DOWNLOADS UV_REQUIRE_HASHES
    export UV_INDEX_STRATEGY=unsafe-best-match  # like pip, look past the first index with a name
    # If one must be downloaded, it is the host's, for which the packages are sure to have wheels.
    python=$("$uv" python find --no-project '>=3.11' 2>/dev/null) || python=$hosts_python
    "$uv" venv --quiet --no-project --python "$python" "$folder/toolkit" || {
        echo "kernelgrid needs Python 3.11 or later beside the image's own, and uv could not" \\
            "get one. Add one to the image, or set UV_PYTHON_INSTALL_MIRROR." >&2
        exit 1
    }
    "$uv" pip install --quiet --python "$folder/toolkit" --offline $packages 2>/dev/null ||
        "$uv" pip install --quiet --python "$folder/toolkit" $packages
)
exec "$folder/toolkit/bin/python" -I -u -c "$code" "$folder"
"""


def start_command(folder: Path, module: str, *, no_index: bool) -> list[str]:
    """Make the command that installs kernelgrid's needs in `folder`, and runs a module's `main`."""
    links, script = folder / "linked", folder / "start.sh"
    packages = [f"{name}=={metadata.version(name)}" for name in DEPENDENCIES]
    variables = {
        "uv": str(_uv()),
        "folder": str(folder),
        "hosts_python": sysconfig.get_python_version(),
        "packages": " ".join([*packages, "--no-index"] if no_index else packages),
        "code": f"import sys; sys.path.insert(0, {str(links)!a}); import {module} as m; m.main()",
    }
    settings = "\n".join(f"{name}={shlex.quote(value)}" for name, value in variables.items())
    with writing(folder):
        script.write_bytes(os.fsencode(settings + _START))
        links.mkdir()
        for name, package in our_packages().items():
            (links / name).symlink_to(package)
    return ["/bin/sh", str(script)]


def host_files() -> list[Path]:
    """List what that command reads from the host."""
    return [_uv(), *our_packages().values()]


def _uv() -> Path:
    return Path(uv.find_uv_bin()).resolve()

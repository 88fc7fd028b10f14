"""Which of the host's variables a container gets. The image's own PATH and the like must stay."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from kernelgrid.config.schema import Env
from kernelgrid.environments.arguments import Argument
from kernelgrid.environments.compile_caches import FOLDER_VARIABLE, lasting_folder
from kernelgrid.environments.pip_settings import SOURCES, PipSettings
from kernelgrid.hardware.locks import device_locks

_PASSED = re.compile(
    r"CI|GITHUB_ACTIONS|NO_COLOR|FORCE_COLOR|COLUMNS|PYTEST_ADDOPTS|(?i:(https?|all|no)_proxy)|"
    r"KERNELGRID_(?!CONTAINER$|ENGINE$|RUN$)\w+|SSL_CERT_FILE|SSL_CLIENT_CERT|"
    r"UV_(INDEX_\w+|INSECURE_HOST|OFFLINE|HTTP_\w+|PYTHON_INSTALL_MIRROR)"
)
_NAME_PLACES = (*SOURCES, "SSL_CERT_FILE", "SSL_CLIENT_CERT", "UV_PYTHON_INSTALL_MIRROR")


def passed_variables(env: Env, environ: Mapping[str, str]) -> dict[str, str]:
    """Pick the variables to pass on. pip's settings become uv's, since its files stay outside."""
    settings = PipSettings(environ)
    passed = {
        name: value
        for name, value in settings.variables.items()
        if _PASSED.fullmatch(name) or name in SOURCES or name in env.needs_env
    }
    if settings.no_index:
        passed["PIP_NO_INDEX"] = "1"
    if folder := lasting_folder(environ):
        passed[FOLDER_VARIABLE] = str(folder)
    return passed | {"KERNELGRID_LOCK_DIR": str(device_locks().absolute())}


def places_in(variables: Mapping[str, str]) -> list[str]:
    """List the wheels, indexes and certificates that the variables name."""
    values = (variables.get(name, "") for name in _NAME_PLACES)
    return [place for value in values for place in (*value.split(","), *value.split())]


def local_places(places: Iterable[str], root: Path) -> list[Path]:
    """Pick those that are on this machine."""
    paths = (Argument("-f", place).path(root) for place in places)
    return [_with_its_files(path) for path in paths if path]


def _with_its_files(path: Path) -> Path:
    """A mirror keeps its wheels beside simple/. But a home, or /opt, is far more than a mirror."""
    is_in_a_mirror = path.name == "simple" and len(path.parts) > 3 and path.parent != Path.home()
    return path.parent if is_in_a_mirror else path

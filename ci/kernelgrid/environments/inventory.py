"""What an environment's Python is given, and what is really installed in it."""

from __future__ import annotations

import ast
import importlib.metadata
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from packaging.utils import canonicalize_name

from kernelgrid.base.errors import CannotRun
from kernelgrid.base.text import last_lines
from kernelgrid.config.expected import satisfied
from kernelgrid.config.schema import Env

_DESCRIBE = "import sys; print(ascii([sys.version.split()[0], list(filter(None, sys.path))]))"


def variables(env: Env, root: Path, venv: Path | None) -> dict[str, str]:
    """The process environment for everything that runs under `env`."""
    inherited = dict(os.environ)
    inherited.pop("KERNELGRID_SHARD", None)  # a test may run kernelgrid itself
    if venv:
        # The caller's packages would pass for the environment's.
        inherited.pop("PYTHONPATH", None)
        inherited.pop("PYTHONHOME", None)
        inherited["VIRTUAL_ENV"] = str(venv)
    # Unbuffered, or output is lost in a crash, or is put down to a later test.
    result = {**inherited, "PYTHONUNBUFFERED": "1", **env.env}
    programs = venv / "bin" if venv else Path(sys.executable).parent  # for a script's `python`
    result["PATH"] = os.pathsep.join([str(programs), result.get("PATH", os.defpath)])
    paths = [*(str(root / path) for path in env.pythonpath), result.get("PYTHONPATH")]
    if joined := os.pathsep.join(filter(None, paths)):
        result["PYTHONPATH"] = joined
    result["KERNELGRID_BACKEND"] = ",".join(env.backend)
    result["KERNELGRID_TIER"] = env.tier
    result["KERNELGRID_EVIDENCE"] = env.claimed_evidence
    return result


def installed_versions(python: str, environ: Mapping[str, str]) -> dict[str, str]:
    done = subprocess.run([python, "-c", _DESCRIBE], env=environ, capture_output=True, text=True)
    if done.returncode:
        raise CannotRun("install-failed", f"{python} does not start: {last_lines(done.stderr, 5)}")
    version, path = ast.literal_eval(done.stdout.splitlines()[-1])
    versions = {"python": version}
    for distribution in importlib.metadata.distributions(path=path):
        metadata = distribution.metadata
        if metadata and "Name" in metadata and "Version" in metadata:
            versions.setdefault(canonicalize_name(metadata["Name"]), metadata["Version"])
    return dict(sorted(versions.items()))


def sdk_names(env: Env, versions: Mapping[str, str]) -> list[str]:
    """The installed packages that the environment names: those that a reader wants to see."""
    return [name for name in dict.fromkeys(map(canonicalize_name, env.named)) if name in versions]


def check_pins(env: Env, versions: Mapping[str, str]) -> None:
    """A column named for one version must not be filled by another."""
    python = versions["python"]
    if env.python.replace(".", "").isdigit() and not f"{python}.".startswith(f"{env.python}."):
        raise CannotRun("mismatch", f"Python {env.python} is declared, but this is {python}")
    marker_values = {"python_full_version": python, "python_version": python.rpartition(".")[0]}
    # A later step may pin a package anew, on purpose.
    pins = {
        canonicalize_name(requirement.name): requirement
        for requirement in env.requirements
        if not requirement.marker or requirement.marker.evaluate(marker_values)
    }
    for name, pin in pins.items():
        if name in versions and pin.specifier and not satisfied(pin, versions):
            raise CannotRun("mismatch", f"{pin} is declared, but {versions[name]} is installed")

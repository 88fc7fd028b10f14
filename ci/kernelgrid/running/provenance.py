"""What makes one run differ from another: its time, its source and its set-up."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta, timezone
from pathlib import Path

from kernelgrid.base.files import digest
from kernelgrid.base.git import WITH_SUBMODULES, ask_git
from kernelgrid.config.schema import Env
from kernelgrid.model.device import Device
from kernelgrid.protocol.inventory import Inventory

# Keys of an environment that can change neither a result nor a compiled kernel.
_LABELS = {"versions", "extends", "description", "tags", "default", "suites", "runs_on", "shards"}
_CI_KEYS = {"on", "paths", "required", "job_timeout", "per_device"}  # nor can these
_FIRST_RELEASE_KEYS = {
    *_LABELS,
    *("python", "install", "env", "pythonpath", "imports", "preload"),
    *("backend", "tier", "evidence", "hardware", "health"),
}
_WRITTEN_BY_RUNS = (":(exclude)reports", ":(top,exclude,glob)**/.hypothesis/**")


def start_time(earlier: Iterable[str]) -> str:
    """Now; but after all `earlier` times, so that a clock that is behind loses no result."""
    start = datetime.now(timezone.utc)
    for text in earlier:
        try:
            start = max(start, datetime.fromisoformat(text) + timedelta(microseconds=1))
        except (ValueError, TypeError):
            continue  # it is unknown
    return start.isoformat(timespec="microseconds")


def source(root: Path) -> tuple[str, str]:
    """The commit, and a digest of the edits to its files. Both are empty without git."""
    commit = ask_git(root, "rev-parse", "--short=12", "HEAD").strip()
    if not commit:
        return "", ""
    options = ("--no-ext-diff", "--no-textconv", "--no-color", "--full-index", "--submodule=diff")
    edits = ask_git(root, "diff", *options, WITH_SUBMODULES, "HEAD", "--", ":/", *_WRITTEN_BY_RUNS)
    if not edits:
        return commit, ""
    return f"{commit}-dirty", hashlib.sha256(os.fsencode(edits)).hexdigest()[:16]


def setup_digest(env: Env, inventory: Inventory, root: Path, devices: list[Device]) -> str:
    """A digest of the packages, keys and chip that a run had.

    The versions of the project's own folders are left out, since an edit may change them.
    """
    versions = dict(inventory.versions)
    for name, package in inventory.packages.items():
        if package.folder and Path(package.folder).is_relative_to(root.resolve()):
            versions[name] = ""
    return digest(
        versions, env.model_dump(exclude=_LABELS | _CI_KEYS, exclude_defaults=True), _chip(devices)
    )


def first_release_digest(env: Env, versions: Mapping[str, str], devices: list[Device]) -> str:
    """The set-up's digest as the first release made it, by which its results are recognised."""
    if env.pytest or env.plugins:  # none of that release's results was made with them
        return ""
    return digest(versions, env.model_dump(include=_FIRST_RELEASE_KEYS), _chip(devices))


def _chip(devices: list[Device]) -> list[tuple[str, str]]:
    return [(device.chip, device.driver) for device in devices[:1]]

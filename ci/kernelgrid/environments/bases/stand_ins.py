"""Shows a base's packages to uv, which looks only at the environment that it installs into."""

from __future__ import annotations

import csv
import shutil
import zipfile
from collections.abc import Mapping
from pathlib import Path

from packaging.version import InvalidVersion, Version

from kernelgrid.environments.bases.interpreter import BasePackage

_MARK = "kernelgrid-stand-in"


def put_in(site: Path, name: str, package: BasePackage) -> None:
    """Make a package look installed, with its metadata and none of its code."""
    if can_stand_in(package):
        for path, text in _files(name, package, {}).items():
            (site / path).parent.mkdir(exist_ok=True)
            (site / path).write_text(text, encoding="utf-8")


def wheel_in(folder: Path, name: str, package: BasePackage, more: Mapping[str, str]) -> Path:
    """Make the same as a wheel, which has `more` files."""
    path = folder / f"{_stem(name, package)}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for member, text in _files(name, package, more).items():
            wheel.writestr(member, text)
    return path


def remove_from(site: Path) -> None:
    """Remove every stand-in, so that Python finds the real metadata."""
    for mark in site.glob(f"*.dist-info/{_MARK}"):
        with mark.with_name("RECORD").open(newline="") as record:
            for path in (site / row[0] for row in csv.reader(record)):
                if path.parent == site:
                    path.unlink(missing_ok=True)
        shutil.rmtree(mark.parent)


def can_stand_in(package: BasePackage) -> bool:
    """Some of Debian's packages have a version that uv refuses to read."""
    try:
        Version(package.version)
    except InvalidVersion:
        return False
    return True


def _files(name: str, package: BasePackage, more: Mapping[str, str]) -> dict[str, str]:
    # Only what extras need is listed. The rest is the vendor's choice, and often not on an index.
    fields = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {package.version}"]
    fields += [f"Provides-Extra: {extra}" for extra in package.extras]
    fields += [f"Requires-Dist: {one}" for one in package.requires if _is_for_an_extra(one)]
    info = f"{_stem(name, package)}.dist-info"
    files = {
        **more,
        f"{info}/METADATA": "\n".join([*fields, ""]),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/{_MARK}": "",
    }
    if not more:  # a build without isolation finds setuptools' commands by these
        files[f"{info}/entry_points.txt"] = package.entry_points
    listed = [*files, f"{info}/RECORD"]
    return files | {f"{info}/RECORD": "".join(f"{path},,\n" for path in listed)}


def _is_for_an_extra(requirement: str) -> bool:
    return "extra" in requirement.partition(";")[2]


def _stem(name: str, package: BasePackage) -> str:
    return f"{name.replace('-', '_')}-{Version(package.version)}"

"""Packages on PyPI that have a vendor's name, install cleanly, and are not its SDK."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from packaging.utils import canonicalize_name

from kernelgrid.hardware import VENDORS
from kernelgrid.model.words import CannotRun, State

_IMPOSTORS = {
    name: entry for vendor in VENDORS.values() for name, entry in vendor.IMPOSTORS.items()
}
SDK_NAMES = list(_IMPOSTORS)


def refuse(versions: Mapping[str, str], used: Iterable[str]) -> None:
    """Fail if one of the packages or modules in `used` is installed as an impostor."""
    for name in _known(used):
        pattern, explanation = _IMPOSTORS[name]
        if re.fullmatch(pattern, versions.get(name, "")):
            raise CannotRun(
                State.INSTALL_FAILED, f"{name} {versions[name]} is not the SDK. {explanation}"
            )


def explain(reason: str, asked_for: Iterable[str]) -> str:
    """An installer's reason, with a word on the impostors that it may have come across."""
    notes = {_IMPOSTORS[name][1]: None for name in _known(asked_for) if name in reason}
    return "\n".join([reason, *notes])


def _known(names: Iterable[str]) -> list[str]:
    packages = (canonicalize_name(name.partition(".")[0]) for name in names)
    return [package for package in packages if package in _IMPOSTORS]

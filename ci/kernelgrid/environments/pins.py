"""Compares what an environment declares with what is really installed in it."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from urllib.parse import unquote

from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import InvalidVersion

from kernelgrid.config.expected import satisfied
from kernelgrid.config.schema import Env, requirement
from kernelgrid.environments import placeholders
from kernelgrid.environments.declarations import Declarations
from kernelgrid.model.words import CannotRun, State
from kernelgrid.protocol.inventory import Inventory


class _Place(IntEnum):
    """Where a pin stands. A pin never replaces one from a higher place."""

    FOLDER = 0  # among a project's dependencies
    FILE = 1
    MATRIX = 2


@dataclass(frozen=True)
class _Pin:
    requirement: Requirement
    place: _Place
    is_needed: bool = False  # a constraint says nothing of a package that is not installed

    @property
    def name(self) -> str:
        return canonicalize_name(self.requirement.name)


def sdk_names(env: Env, versions: Mapping[str, str]) -> tuple[str, ...]:
    """The installed packages that the environment names: those that a reader wants to see."""
    of_base = ["torch", "triton", *placeholders.SDK_NAMES] if env.base else []
    named = dict.fromkeys(map(canonicalize_name, [*env.named, *of_base]))
    return tuple(name for name in named if name in versions)


def check_python(env: Env, python: str) -> None:
    """`env.python` may also be a path or a name, which says nothing that could be checked."""
    if env.python.replace(".", "").isdigit():
        fits = f"{python}.".startswith(f"{env.python}.")
    else:
        try:
            fits = SpecifierSet(env.python).contains(python, prereleases=True)
        except (InvalidSpecifier, InvalidVersion):
            return
    if env.python and not fits:
        raise CannotRun(State.MISMATCH, f"Python {env.python} is declared, but this is {python}")


def check_pins(
    steps: Sequence[Declarations], inventory: Inventory, unchecked: Collection[str] = ()
) -> None:
    """A column named for one version must not be filled by another, or by none."""
    versions = inventory.versions
    excused = set(map(canonicalize_name, unchecked))
    for pin in _standing(steps, inventory):
        wanted = pin.requirement
        if pin.name in excused or not wanted.specifier or satisfied(wanted, versions):
            continue
        if pin.name in versions or pin.is_needed:
            found = (
                f"{versions[pin.name]} is installed" if pin.name in versions else "not installed"
            )
            remedy = f'If that is meant, write unchecked = ["{pin.name}"].'
            raise CannotRun(State.MISMATCH, f"{wanted} is declared, but {found}. {remedy}")


def _standing(steps: Sequence[Declarations], inventory: Inventory) -> list[_Pin]:
    """All pins, without those that a later step has replaced on purpose."""
    standing: list[_Pin] = []
    for step in steps:
        later = _pins_of(step, inventory)
        if step.has("--exact"):  # it removes what it does not need
            standing = [replace(pin, is_needed=False) for pin in standing]
        kept = (pin for pin in standing if not any(_replaces(one, pin, step) for one in later))
        standing = [*kept, *later]
    return standing


def _pins_of(step: Declarations, inventory: Inventory) -> list[_Pin]:
    python = inventory.versions["python"]
    written = {requirement(package) for package in step.step.packages}
    pins = [
        _Pin(_of_wheel(one), _Place.MATRIX if one in written else _Place.FILE, not one.url)
        for one in step.requirements
    ]
    pins += [_Pin(one, _Place.FILE) for one in step.constraints]
    pins = [pin for pin in pins if applies(pin.requirement, python)]
    pins += [_Pin(one, _Place.FOLDER) for one in _of_folders(step, inventory)]
    overrides = [_Pin(one, _Place.FILE) for one in step.overrides if applies(one, python)]
    overridden = {pin.name for pin in overrides}
    return overrides + [p for p in pins if p.place is _Place.MATRIX or p.name not in overridden]


def _of_wheel(wanted: Requirement) -> Requirement:
    """A wheel that is given by its path or address pins the version in its name."""
    try:
        version = parse_wheel_filename(unquote(wanted.url or "").rpartition("/")[2])[1]
    except InvalidWheelFilename:
        return wanted
    marker = f"; {wanted.marker}" if wanted.marker else ""
    return Requirement(f"{wanted.name}=={version}{marker}")


def _of_folders(step: Declarations, inventory: Inventory) -> Iterator[Requirement]:
    """The dependencies of the step's folders, unless it installs them without."""
    if step.has("--no-deps"):
        return
    python = inventory.versions["python"]
    requires = {one.folder: one.requires for one in inventory.packages.values()}
    for argument, folder in step.folders.items():
        for text in requires.get(str(folder), []):
            with contextlib.suppress(InvalidRequirement):
                wanted = Requirement(text)
                if any(applies(wanted, python, extra) for extra in ("", *argument.extras)):
                    yield wanted


def _replaces(later: _Pin, pin: _Pin, step: Declarations) -> bool:
    """A pin replaces an earlier one, unless it admits the very version that the earlier names."""
    if later.name != pin.name or later.place < pin.place:
        return False
    if step.upgrades or later.requirement.url:
        return True
    exact = [one.version for one in pin.requirement.specifier if one.operator in ("==", "===")]
    if exact and _admits(later.requirement, exact[0].removesuffix(".*")):
        return False
    return bool(later.requirement.specifier)


def _admits(wanted: Requirement, version: str) -> bool:
    try:
        return wanted.specifier.contains(version, prereleases=True)
    except InvalidVersion:
        return False


def applies(wanted: Requirement, python: str, extra: str = "") -> bool:
    short = python.rpartition(".")[0]
    values = {"python_full_version": python, "python_version": short, "extra": extra}
    try:
        return not wanted.marker or wanted.marker.evaluate(values)
    except (UndefinedComparison, UndefinedEnvironmentName, KeyError):
        return False

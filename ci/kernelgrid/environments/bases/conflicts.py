"""Says what may be installed over a base's packages, and what that breaks."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator, Sequence

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from kernelgrid.config.expected import satisfied
from kernelgrid.environments import pins, placeholders
from kernelgrid.environments.bases.interpreter import Base
from kernelgrid.environments.declarations import Declarations
from kernelgrid.environments.site_packages import Installed
from kernelgrid.model.words import CannotRun, State

TORCH = "torch"


def refuse_another_torch(base: Base, step: Declarations) -> None:
    """Fail before anything is fetched, if the step itself asks for a torch that the base lacks."""
    for pin in (*step.requirements, *step.overrides):
        is_about_torch = canonicalize_name(pin.name) == TORCH and pins.applies(pin, base.version)
        if is_about_torch and (pin.url or not satisfied(pin, base.versions)):
            raise CannotRun(State.MISMATCH, f"{pin} is declared, but {about_torch(base)}")


def about_torch(base: Base) -> str:
    return (
        f"the base {base.name} has torch {base.versions[TORCH]}, which is never replaced. "
        'Change the requirement or the base, or write unchecked = ["torch"] to use it regardless.'
    )


def needs_of_torch(base: Base) -> list[Requirement]:
    """List the versions that the base's torch asks for and has, such as that of its Triton."""
    needs = _met_needs(base, TORCH)
    return [Requirement(f"{need.name}{need.specifier}") for need in needs if need.specifier]


def refuse_unasked(base: Base, installed: Sequence[Installed], named: Collection[str]) -> None:
    """Fail if a mere dependency has put a package from an index over a vendor's own build."""
    for package in installed:
        name, version = package.name, base.versions.get(package.name)
        if not version:
            continue
        if name == TORCH:
            reason = f"torch {package.version} was installed, but {about_torch(base)}"
            raise CannotRun(State.INSTALL_FAILED, reason)
        is_vendors = "+" in version or name in placeholders.SDK_NAMES
        if is_vendors and name not in named and not package.origin:
            raise CannotRun(
                State.INSTALL_FAILED,
                f"a dependency needs {name} {package.version}, which would replace the vendor's "
                f"{name} {version} in the base {base.name}. If that is meant, add it to 'install'.",
            )


def notices(base: Base, installed: Sequence[Installed]) -> Iterator[str]:
    """Say which of the base's packages are not used, and which others are unhappy with that."""
    versions = {one.name: one.version for one in installed if one.name in base.packages}
    for name, version in versions.items():
        yield f"{name} {version} is used in place of the base's {base.versions[name]}"
    if not versions:
        return
    for name in sorted(base.packages.keys() - versions.keys()):
        for need in _met_needs(base, name):
            if canonicalize_name(need.name) in versions and not satisfied(need, versions):
                yield f"warning: the base's {name} needs {need.name}{need.specifier}"


def _met_needs(base: Base, name: str) -> Iterator[Requirement]:
    versions = base.versions
    for text in base.packages[name].requires:
        with contextlib.suppress(InvalidRequirement):
            need = Requirement(text)
            if pins.applies(need, base.version) and satisfied(need, versions):
                yield need

"""Compares what an environment declares with what is really installed in it."""

from __future__ import annotations

from collections.abc import Mapping

from packaging.utils import canonicalize_name

from kernelgrid.config.expected import satisfied
from kernelgrid.config.schema import Env
from kernelgrid.model.words import CannotRun, State


def sdk_names(env: Env, versions: Mapping[str, str]) -> tuple[str, ...]:
    """The installed packages that the environment names: those that a reader wants to see."""
    named = dict.fromkeys(map(canonicalize_name, env.named))
    return tuple(name for name in named if name in versions)


def check_pins(env: Env, versions: Mapping[str, str]) -> None:
    """A column named for one version must not be filled by another."""
    python = versions["python"]
    if env.python.replace(".", "").isdigit() and not f"{python}.".startswith(f"{env.python}."):
        raise CannotRun(State.MISMATCH, f"Python {env.python} is declared, but this is {python}")
    marker_values = {"python_full_version": python, "python_version": python.rpartition(".")[0]}
    # A later step may pin a package anew, on purpose.
    pins = {
        canonicalize_name(requirement.name): requirement
        for requirement in env.requirements
        if not requirement.marker or requirement.marker.evaluate(marker_values)
    }
    for name, pin in pins.items():
        if name in versions and pin.specifier and not satisfied(pin, versions):
            raise CannotRun(State.MISMATCH, f"{pin} is declared, but {versions[name]} is installed")

"""Makes the environments that one table under [envs] stands for: one for each combination."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from kernelgrid.config import axes
from kernelgrid.config import toml as tomlfile
from kernelgrid.config.axes import VERSION, Axes, Combination
from kernelgrid.config.inheritance import Template
from kernelgrid.config.schema import Env
from kernelgrid.config.toml import fault


@dataclass(frozen=True)
class Origin:
    """Where in a matrix an environment stands."""

    template: str = ""  # the key of its table, if that has axes
    axes: Combination = field(default_factory=dict)

    @property
    def tags(self) -> list[str]:
        return [f"{axis}-{value}" for axis, value in self.axes.items()]


def expand(key: str, template: Template, path: Path) -> Iterator[tuple[str, Origin, Env]]:
    """Yield each environment of the table `key`, with its name."""
    if key.startswith("_"):  # only there to be extended
        _check_exclusions(key, template, template.axes, path)
        return
    used = _axes_in_name(key, template, path)
    _check_exclusions(key, template, used, path)
    for name, combination in _named_combinations(key, template, used, path).items():
        facts = template.fixed | combination
        yield name, Origin(key if facts else "", facts), _env(key, template, combination, path)


def _axes_in_name(key: str, template: Template, path: Path) -> Axes:
    """An inherited axis may be left out of the name, if no value needs it any more."""
    named = axes.holes(key)
    for axis in named:
        if axis not in template.axes:
            raise fault(path, ["envs", key], _how_to_declare(axis, template))
    mentioned = axes.holes([template.keys, template.additions])
    needed = [axis for axis in template.own.axes if axis not in template.fixed]
    needed += [axis for axis in mentioned if axis in template.axes or axis == VERSION]
    for axis in needed:
        if axis not in named:
            raise fault(path, ["envs", key], _how_to_name(axis, key, template))
    return {axis: template.axes[axis] for axis in named}


def _how_to_declare(axis: str, template: Template) -> str:
    line = 'versions = ["1.0"]' if axis == VERSION else f'matrix.{axis} = ["1.0"]'
    others = f" Its axes are: {', '.join(template.axes)}." if template.axes else ""
    return f"{{{axis}}} needs a list. Add {line}.{others}"


def _how_to_name(axis: str, key: str, template: Template) -> str:
    problem = f'its name needs {{{axis}}}. Write [envs."{key}-{{{axis}}}"]'
    if axis not in template.axes:
        return f"{problem}, with versions."
    if axis in template.own.axes:
        return f"{problem}."
    name = "versions" if axis == VERSION else f"matrix.{axis}"
    return f'{problem}, or give it one value: {name} = ["{template.axes[axis][-1]}"].'


def _check_exclusions(key: str, template: Template, used: Axes, path: Path) -> None:
    """Each of a table's own exclusions must match. An inherited one may name dropped values."""
    choices = used | {axis: [value] for axis, value in template.fixed.items()}
    for index, exclusion in enumerate(template.own.exclude):
        for axis, values in exclusion.items():
            if problem := axes.exclusion_problem(axis, values, choices):
                raise fault(path, ["envs", key, "exclude", index, axis], problem)


def _named_combinations(
    key: str, template: Template, used: Axes, path: Path
) -> dict[str, Combination]:
    if problem := axes.size_problem(used):
        raise fault(path, ["envs", key], problem)
    named: dict[str, Combination] = {}
    for combination in axes.combinations(used, template.exclude):
        name = axes.fill(key, combination)
        if name in named:
            raise fault(path, ["envs", key], _collision(name, named[name], combination))
        named[name] = combination
    if not named and template.own.exclude:
        raise fault(path, ["envs", key, "exclude"], "leaves no combination. Remove an entry.")
    if not named:
        problem = "the `exclude` that it inherits leaves no combination. Add exclude = []."
        raise fault(path, ["envs", key], problem)
    return named


def _collision(name: str, first: Combination, second: Combination) -> str:
    if first == second:
        return f"{name!r} is declared twice. Remove the value that its list repeats."
    both = f"{axes.spell(first)} and {axes.spell(second)}"
    return f"{both} would both be named {name!r}. Put a word between the axes in the name."


def _env(key: str, template: Template, combination: Combination, path: Path) -> Env:
    """Make one environment. Each `also-install` becomes a step, so that it can pin anew."""
    env = tomlfile.check(Env, axes.fill(template.keys, combination), path, ["envs", key])
    steps = list(env.install)
    for owner, entries in template.additions.items():
        addition = {"also-install": axes.fill(entries, combination)}
        steps += tomlfile.check(Env, addition, path, ["envs", owner]).also_install
    return env.model_copy(update={"install": steps})

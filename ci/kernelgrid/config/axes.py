"""The axes of a table under [envs]: their combinations, and the {holes} that those fill."""

from __future__ import annotations

import fnmatch
import itertools
import math
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from kernelgrid.base.wording import suggest

VERSION = "version"  # the axis that `versions` declares

Axes = dict[str, list[str]]
Combination = dict[str, str]  # a value for each axis
Exclusion = dict[str, list[str]]

_NAME = r"[A-Za-z][A-Za-z0-9_-]*"
_HOLE = re.compile(rf"\{{({_NAME})\}}")
_MOST_COMBINATIONS = 10_000


def _axis_name(name: str) -> str:
    if not re.fullmatch(_NAME, name):
        raise ValueError("an axis's name has letters, digits, _ and -, and starts with a letter.")
    if name == "exclude":  # GitHub has it there
        raise ValueError("is no axis. Write it beside `matrix`, as a key of the environment.")
    return name


def _listed(value: object) -> list[object]:
    if not isinstance(value, str | list):
        raise ValueError(f'found {value!r}. Write text in quotes, such as "3.10".')
    return value if isinstance(value, list) else [value]


def _names_an_axis(exclusion: Exclusion) -> Exclusion:
    if not exclusion:
        raise ValueError('would exclude everything. Name an axis, as in { python = "3.10" }.')
    return exclusion


def _not_empty(values: list[str]) -> list[str]:
    if not values:
        raise ValueError('is empty. Add a value, as in ["1.0"].')
    return values


AxisName = Annotated[str, AfterValidator(_axis_name)]
AxisValues = Annotated[list[str], AfterValidator(_not_empty)]
_ExcludedValues = Annotated[AxisValues, BeforeValidator(_listed)]
Exclusions = list[Annotated[dict[str, _ExcludedValues], AfterValidator(_names_an_axis)]]


def holes(value: Any) -> list[str]:
    """List the words in braces, in every text within `value`."""
    if isinstance(value, dict):
        return holes(list(value.values()))
    if isinstance(value, list):
        return [hole for item in value for hole in holes(item)]
    return _HOLE.findall(value) if isinstance(value, str) else []


def has_holes(value: object) -> bool:
    return isinstance(value, str) and bool(_HOLE.search(value))


def fill(value: Any, combination: Mapping[str, str]) -> Any:
    """Put each axis's value in its holes. Other braces, as in ${HOME}, stay as they are."""
    if isinstance(value, dict):
        return {key: fill(item, combination) for key, item in value.items()}
    if isinstance(value, list):
        return [fill(item, combination) for item in value]
    if isinstance(value, str):
        return _HOLE.sub(lambda hole: combination.get(hole[1], hole[0]), value)
    return value


def could_name(key: str, name: str) -> bool:
    """Whether some values in the holes of a table's key would give `name`."""
    return fnmatch.fnmatchcase(name, _HOLE.sub("*", key))


def size_problem(axes: Axes) -> str | None:
    count = math.prod(map(len, axes.values()))
    if count > _MOST_COMBINATIONS:
        return f"has {count:,} combinations. Keep it to {_MOST_COMBINATIONS:,}."
    return None


def combinations(axes: Axes, exclusions: Iterable[Exclusion]) -> list[Combination]:
    """List those that are not excluded. The last axis changes fastest."""
    found = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    for exclusion in exclusions:
        found = [one for one in found if not _is_excluded(one, exclusion)]
    return found


def _is_excluded(combination: Combination, exclusion: Exclusion) -> bool:
    return all(combination.get(axis) in values for axis, values in exclusion.items())


def exclusion_problem(axis: str, values: list[str], axes: Axes) -> str | None:
    """Say why one key of an entry of `exclude` could match nothing."""
    if axis not in axes:
        return f"this table has no axis {axis!r}. {suggest(axis, axes)}"
    for value in values:
        if value not in axes[axis]:
            return f"{value!r} matches nothing. Choose from: {', '.join(axes[axis])}."
    return None


def spell(combination: Combination) -> str:
    """Write it as an entry of `exclude`."""
    return "{ " + ", ".join(f'{axis} = "{value}"' for axis, value in combination.items()) + " }"

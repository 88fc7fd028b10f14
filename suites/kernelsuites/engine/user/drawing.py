"""The `draw` that a user's `inputs` gets, and the short form that stands for such a function."""

from __future__ import annotations

import ast
import bisect
import builtins
import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from kernelsuites.engine.user.case import VALUES, BadUse, Case

DEFAULT_MAX = 260  # past a tile of 256, and still quick in an interpreter
_TYPICAL_SIZES = (13, 37, 19, 11, 23, 7)  # all different, so that two axes cannot be mixed up
_SHORT_SIZES = (5, 3, 2)  # in their place, on axes whose `max` is lower

Option = TypeVar("Option")


class TooLarge(Exception):
    """A case would take more memory than it is allowed."""


@dataclass(frozen=True)
class Axis:
    """A size or a choice, with the values that a case may give it, simplest first."""

    name: str
    options: Sequence[Any]

    @property
    def is_size(self) -> bool:
        return isinstance(self.options, range)

    def index(self, pick: Any) -> int:
        """Return the place of `pick`: of the nearest size below it, or of the first choice."""
        if self.is_size:
            return max(0, bisect.bisect(self.options, pick) - 1)
        return next((i for i, option in enumerate(self.options) if repr(option) == repr(pick)), 0)


class Draw:
    """Makes the inputs of one case. `inputs(draw)` is called once for each."""

    def __init__(
        self,
        case: Case,
        dtype: torch.dtype,
        most_elements: float = math.inf,
        pick: Callable[[Axis], Any] | None = None,
    ) -> None:
        """`pick` gives each axis that `case` leaves open. By default it gets a typical value."""
        self.dtype = dtype
        self._case = case
        self._room = most_elements
        self._pick = pick or self._typical
        self._arrays = 0
        self.axes: dict[str, Axis] = {}
        self.picks: dict[str, Any] = {}
        self.tensors: list[Tensor] = []

    def size(self, name: str, *, min: int = 1, max: int | None = None, multiple_of: int = 1) -> int:
        """Draw a size from `min` to `max`, both included. One name has one value in a case."""
        low, step = _whole(f"min of {name!r}", min, 0), _whole("multiple_of", multiple_of, 1)
        if max is None:
            max = builtins.max(DEFAULT_MAX, 2 * low, 4 * step)
        sizes = range(math.ceil(low / step) * step, _whole(f"max of {name!r}", max, 0) + 1, step)
        if not sizes:
            multiple = f" that is a multiple of {step}" if step > 1 else ""
            raise BadUse(
                f"draw.size({name!r}) admits no size: there is none from min={min} to max={max}"
                f"{multiple}. Widen its bounds."
            )
        size = _whole(name, self._picked(Axis(name, sizes)), 0)
        if size < low or size % step:
            raise BadUse(f"{name} is {size}, which min={min} and multiple_of={step} do not admit")
        return size

    def choice(self, name: str, values: Iterable[Option]) -> Option:
        """Draw one of `values`. Put the simplest first."""
        options = list(values)
        if not options or isinstance(values, str | set | frozenset):  # a set's order varies
            raise BadUse(f"draw.choice({name!r}) needs a list of one value or more")
        axis = Axis(name, [_label(option, place) for place, option in enumerate(options)])
        label = self._picked(axis)
        for matches in (operator.is_, _is_same_literal):
            for option, own_label in zip(options, axis.options, strict=True):
                if matches(label, own_label) or label is option:
                    self.picks[name] = own_label
                    return option
        raise BadUse(f"{name} is {label!r} in a case. Choose from: {axis.options}.")

    def tensor(self, *shape: Any, dtype: torch.dtype | str | None = None) -> Tensor:
        """Draw floats, in the dtype under test by default. Their mean and magnitude vary."""
        dtype = float_dtype(dtype or self.dtype)
        values = VALUES[self._case.values_of(len(self.tensors) + 1)[-1]]
        generator, sizes = self._next_array(shape)
        normal = generator.standard_normal((*sizes, 2) if dtype.is_complex else sizes)
        limit = torch.finfo(dtype).max  # an 8-bit float ends early
        x = torch.as_tensor(np.clip(normal * values.deviation + values.mean, -limit, limit))
        self.tensors.append((torch.view_as_complex(x) if dtype.is_complex else x).to(dtype))
        return self.tensors[-1]

    def integers(self, *shape: Any, low: int = 0, high: int) -> Tensor:
        """Draw int64 values from `low` up to, but not including, `high`."""
        if high <= low:
            raise BadUse(f"draw.integers has no value from low={low} to below high={high}")
        generator, sizes = self._next_array(shape)
        return torch.as_tensor(generator.integers(low, high, sizes, dtype=np.int64))

    def _next_array(self, shape: Sequence[Any]) -> tuple[np.random.Generator, tuple[int, ...]]:
        """Each array has its own generator, so that shrinking one leaves the others alone."""
        if len(shape) == 1 and isinstance(shape[0], tuple | list):
            shape = shape[0]
        sizes = tuple(_whole("a size of a tensor", size, 0) for size in shape)
        self._room -= math.prod(sizes)
        if self._room < 0:
            raise TooLarge
        self._arrays += 1
        return np.random.default_rng([self._case.seed, self._arrays]), sizes

    def _picked(self, axis: Axis) -> Any:
        name = axis.name
        if not isinstance(name, str) or name.startswith("_"):
            raise BadUse(f"{name!r} cannot name a size or a choice. Give a word such as 'rows'.")
        if name not in self.picks:
            is_given = name in self._case.picks
            pick = self._case.picks[name] if is_given else self._pick(axis)
            if not (is_given and self._case.is_kept):  # a bound may depend on an earlier size
                pick = axis.options[axis.index(pick)]
            self.axes[name], self.picks[name] = axis, pick
        return self.picks[name]

    def _typical(self, axis: Axis) -> Any:
        if not isinstance(axis.options, range):
            return axis.options[0]
        earlier = sum(other.is_size for other in self.axes.values())
        size = _TYPICAL_SIZES[earlier % len(_TYPICAL_SIZES)]
        if size > axis.options[-1]:
            taken = [self.picks[name] for name, other in self.axes.items() if other.is_size]
            return next((n for n in _SHORT_SIZES if n in axis.options and n not in taken), size)
        return max(size, axis.options.start + 2 * axis.options.step)


def _whole(what: str, value: Any, least: int) -> int:
    if not hasattr(value, "__index__") or value < least:
        raise BadUse(f"{what} is {value!r}. Give a whole number, {least} or more.")
    return operator.index(value)


def _label(option: object, place: int) -> object:
    """Return what stands for a choice in a case: itself, if that can be pasted, or its place."""
    if isinstance(option, torch.dtype):
        return option
    try:
        ast.literal_eval(repr(option))
    except (SyntaxError, ValueError):
        return f"#{place}"
    return option


def _is_same_literal(a: object, b: object) -> bool:
    return repr(a) == repr(b) or (isinstance(a, float) and isinstance(b, int | float) and a == b)


def float_dtype(name: object) -> torch.dtype:
    dtype = getattr(torch, name.removeprefix("torch."), None) if isinstance(name, str) else name
    if not isinstance(dtype, torch.dtype) or not (dtype.is_floating_point or dtype.is_complex):
        raise BadUse(
            f"{name!r} is not a floating-point dtype, such as 'bfloat16' or torch.float32. "
            "For integer inputs, use draw.integers()."
        )
    return dtype


def from_short_form(shapes: Mapping[str, Any]) -> Callable[[Draw], dict[str, Any]]:
    """Read `{"x": "rows width", "eps": 1e-5}`. A string is a shape, and all else is passed on."""
    for name, shape in shapes.items():
        for word in _words(shape) if isinstance(shape, str) else ():
            if not (word.isidentifier() or word.isdecimal()):
                raise BadUse(
                    f"the shape of {name} has {word!r}, which is neither a name nor a number. "
                    "To compute a size, give `inputs` as a function of `draw`."
                )

    def tensor(draw: Draw, shape: str) -> Tensor:
        return draw.tensor(*(int(w) if w.isdecimal() else draw.size(w) for w in _words(shape)))

    def inputs(draw: Draw) -> dict[str, Any]:
        return {name: tensor(draw, x) if isinstance(x, str) else x for name, x in shapes.items()}

    return inputs


def _words(shape: str) -> list[str]:
    return shape.replace(",", " ").split()

"""One case of a `kernel_test`, and how it is written in `cases`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from kernelsuites.engine.layouts import CONTIGUOUS, checked_layouts

UPSTREAM = "grad_output"


class BadUse(ValueError):
    """`kernel_test` was given something that it cannot work with. No kernel is to blame."""


@dataclass(frozen=True)
class Values:
    """A normal distribution."""

    mean: float
    deviation: float

    def __str__(self) -> str:
        return f"mean {self.mean:g} and standard deviation {self.deviation:g}"


NORMAL = "normal"
VALUES = {
    NORMAL: Values(0, 1),
    "positive": Values(3, 1),
    "negative": Values(-3, 1),
    "small": Values(0, 3e-3),  # its square is about a norm's epsilon
    "large": Values(0, 100),  # exp overflows in float32
    "low": Values(-120, 10),  # exp underflows, and the mean dwarfs the variance
}


@dataclass(frozen=True)
class Case:
    """All that it takes to make the same inputs again."""

    picks: Mapping[str, Any] = field(default_factory=dict)  # each size and choice, by name
    values: tuple[str, ...] = (NORMAL,)  # for each `draw.tensor` in turn, repeated as needed
    seed: int = 0
    layout: str = CONTIGUOUS
    only: str = ""  # the one input that is in that layout, if not all are
    config: int | None = None  # which configuration each autotuner takes; None lets it choose
    is_kept: bool = False  # written by the user, so its sizes are taken as they are

    def with_picks(self, picks: Mapping[str, Any]) -> Case:
        return replace(self, picks={**self.picks, **picks})

    def values_of(self, tensors: int) -> list[str]:
        """Name the values of each of that many drawn tensors."""
        return [self.values[place % len(self.values)] for place in range(tensors)]

    def __str__(self) -> str:
        entry = dict(self.picks)
        if set(self.values) != {NORMAL}:
            entry["_values"] = list(self.values) if len(set(self.values)) > 1 else self.values[0]
        if self.seed:
            entry["_seed"] = self.seed
        if self.layout != CONTIGUOUS:
            entry["_layout"] = self.layout
        if self.only:
            entry["_only"] = self.only
        if self.config is not None:
            entry["_config"] = self.config
        return repr(entry)

    @classmethod
    def parse(cls, entry: object) -> Case:
        """Read an entry of `cases` or `timed`."""
        if not isinstance(entry, Mapping) or not all(isinstance(name, str) for name in entry):
            raise BadUse(f"{entry!r} is not a case. Name its sizes: {{'rows': 3, 'width': 129}}.")
        picks = dict(entry)
        values = picks.pop("_values", NORMAL)
        values = (values,) if isinstance(values, str) else tuple(values)
        if not values or not set(values) <= set(VALUES):
            raise BadUse(f"_values is {entry['_values']!r}. Choose from: {', '.join(VALUES)}.")
        seed, config = picks.pop("_seed", 0), picks.pop("_config", None)
        for key, number in (("_seed", seed), ("_config", config or 0)):
            if not isinstance(number, int) or number < 0:
                raise BadUse(f"{key} is {number!r}. Give a whole number, 0 or more.")
        (layout,) = checked_layouts(str(picks.pop("_layout", CONTIGUOUS)))
        only = picks.pop("_only", "")
        return cls(picks, values, seed, layout, only, config, is_kept=True)

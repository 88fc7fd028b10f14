"""Which cases each kind of check tries. The same seed gives the same ones on every machine."""

from __future__ import annotations

import functools
import math
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from kernelgrid import Unsupported
from kernelsuites.engine.layouts import CONTIGUOUS
from kernelsuites.engine.user.case import NORMAL, UPSTREAM, BadUse, Case
from kernelsuites.engine.user.drawing import Axis, TooLarge
from kernelsuites.engine.user.fitting import Sample, fitted, sample
from kernelsuites.engine.user.passes import layouts_of
from kernelsuites.engine.user.subject import Subject

_TILE_EDGES = (33, 128, 129)
_ODD = 43
_UNUSED_SEEDS = 20_000
_ALIGNED = 32  # compilers take another path for multiples of 16
_PRIMES = (3, 5, 7, 13, 31, 61, 97, 131, 251, 509, 1021, 2053, 4099, 8191)
_MILD = ("positive", "negative", "small")
_EXTREME = ("large", "low")  # in one tensor at a time, or every product would overflow
_FEW_ELEMENTS = 64  # so few extreme values may all be where a function is nearly zero
_ONE_AT_A_TIME = ("pitch", "transposed", "expanded")  # a kernel may use x's strides for y


class Plan:
    """The cases for one subject. `left_out` says which ones could not be made, and why."""

    def __init__(self, subject: Subject, kept: Sequence[Case], examples: int, seed: int) -> None:
        self._subject = subject
        self._examples = examples
        self._seed = seed
        self._random = random.Random(f"{seed} {subject.dtype}")
        self._seen: list[Sample] = []
        self.left_out: list[str] = []

        self._typical = self._first()
        self._shapes = list(self._essential_shapes())
        self._kept = [self.completed(case) for case in kept]
        self._check_names()

    def values(self) -> list[Case]:
        return _distinct([*self._essential, *self._some(1)])

    def gradients(self) -> list[Case]:
        kept = [case for case in self._kept if case.layout != CONTIGUOUS]
        taken = [name for name in self._odd if self._subject.takes(UPSTREAM, name)]
        upstream = [replace(self._typical.case, layout=name, only=UPSTREAM) for name in taken]
        all_inputs = self._laid_out(self._typical, self._odd)
        return _distinct([*kept, *self._essential, *self._some(2), *upstream, *all_inputs])

    def layouts(self) -> list[Case]:
        cases = [c for c in self._kept if c.layout != CONTIGUOUS and c.only != UPSTREAM]
        for one in (self._typical, *self._fitted(Case(seed=self._seed), pick=_always(_ALIGNED))):
            cases += self._laid_out(one, self._odd)
        names = dict.fromkeys(path[0] for path in self._typical.forms)
        alone = [name for name in self._odd if name in _ONE_AT_A_TIME]
        for name in names if len(names) > 1 else ():
            cases += self._laid_out(self._typical, alone, name)
        for number, one in enumerate(self._samples[::3] if self._odd else ()):
            cases += self._laid_out(one, [self._odd[number % len(self._odd)]])
        return _distinct(cases)

    def memory(self) -> list[Case]:
        """Every other check has guard bands too. This one adds a second fill, on odd sizes."""
        odd = self._everywhere(_ODD)
        return _distinct([*self._plain_kept, *self._shapes[:2], *odd, *self._some(8)])

    def state(self) -> list[Case]:
        """Small cases follow a larger one, which may have left something in a workspace.

        Their values are new, or a cache that another check has filled would hold right answers.
        """
        cases = [*self._everywhere(_ODD), *self._shapes[:2], *self._some(8)]
        return [*self._plain_kept, *(replace(one, seed=one.seed + _UNUSED_SEEDS) for one in cases)]

    def with_configs(self, numbers: Iterable[int]) -> list[Case]:
        """For each configuration of an autotuner: partial tiles, and each axis at its longest."""
        typical, shapes = self._typical.case, self._everywhere(_ODD)
        for name in (name for name, axis in self._typical.axes.items() if axis.is_size):
            shapes += [one.case for one in self._fitted(typical.with_picks({name: math.inf}), name)]
        return [replace(case, config=number) for number in numbers for case in _distinct(shapes)]

    def completed(self, case: Case) -> Case:
        """Fill in what a user's case leaves open, and check its names."""
        one = sample(self._subject, case)
        known = {name for seen in (*self._seen, one) for name in seen.axes}
        for name in case.picks.keys() - known:
            raise BadUse(
                f"the case {case} names {name!r}, which `inputs` does not draw. "
                f"It draws: {', '.join(sorted(known)) or 'no size or choice'}."
            )
        if case.only not in ("", UPSTREAM, *one.names):
            raise BadUse(f"_only is {case.only!r}. The inputs are: {', '.join(one.names)}.")
        return one.case

    def _first(self) -> Sample:
        try:
            self._seen.append(fitted(self._subject, Case(seed=self._seed)))
        except TooLarge as error:
            raise BadUse(f"even the smallest case is too large: {error}. Lower a size.") from None
        return self._seen[0]

    def _fitted(
        self, case: Case, pinned: str = "", pick: Callable[[Axis], Any] | None = None
    ) -> Iterator[Sample]:
        """Yield the case, made to fit; or nothing, if that cannot be done."""
        try:
            self._seen.append(fitted(self._subject, case, pinned, pick))
        except (TooLarge, Unsupported) as error:
            self.left_out.append(str(error))
        else:
            yield self._seen[-1]

    def _everywhere(self, size: float) -> list[Case]:
        """Return the case in which each size is as near to `size` as it can be."""
        return [one.case for one in self._fitted(Case(seed=self._seed), pick=_always(size))]

    def _essential_shapes(self) -> Iterator[Case]:
        base = Case(seed=self._seed)
        yield from (one.case for one in self._fitted(base, pick=lambda axis: axis.options[0]))
        yield self._typical.case
        done = set()
        for one in self._seen:  # this grows, since a choice may bring a new axis
            for name, axis in one.axes.items():
                if name not in done:
                    done.add(name)
                    yield from self._along(axis, one.case)
        yield from self._everywhere(math.inf)

    def _along(self, axis: Axis, case: Case) -> Iterator[Case]:
        """Yield `case` with each choice, or with each end and tile edge of a size."""
        picks = axis.options
        if axis.is_size:
            edges = (
                size for size in (2, *_TILE_EDGES) if axis.options[0] < size < axis.options[-1]
            )
            picks = [0, math.inf, *edges]  # `draw` cuts these to the bounds
        for pick in picks:
            yield from (
                one.case for one in self._fitted(case.with_picks({axis.name: pick}), axis.name)
            )

    def _essential_values(self) -> Iterator[Case]:
        case, count = self._typical.case, len(self._typical.drawn)
        yield from (replace(case, values=(name,)) for name in _MILD)
        for name in _EXTREME:
            yield from (replace(case, values=_alone(name, i, count)) for i in range(min(4, count)))

    @property
    def _plain_kept(self) -> list[Case]:
        return [case for case in self._kept if case.layout == CONTIGUOUS]

    @property
    def _essential(self) -> list[Case]:
        return [*self._plain_kept, *self._shapes, *self._essential_values()]

    @functools.cached_property
    def _samples(self) -> list[Sample]:
        samples = []
        for _ in range(self._examples):
            case = Case(seed=self._random.randrange(10_000))
            for one in self._fitted(case, pick=self._any):
                samples.append(replace(one, case=replace(one.case, values=self._any_values(one))))
        return samples

    def _some(self, every: int) -> list[Case]:
        """Return a share of the random cases."""
        return [one.case for one in self._samples[::every]]

    def _any(self, axis: Axis) -> Any:
        if not axis.is_size:
            return self._random.choice(axis.options)
        low, high = axis.options[0], axis.options[-1]
        edges = [(1 << bits) + step for bits in range(3, high.bit_length()) for step in (-1, 0, 1)]
        anywhere = round(math.exp(self._random.uniform(math.log(low or 1), math.log(high or 1))))
        few = range(low, low + 9)  # most bugs need one or two awkward sizes, and the rest is cost
        kind = self._random.choice([[low, high], edges, edges, _PRIMES, [anywhere], few, few])
        return self._random.choice([size for size in kind if low <= size <= high] or [anywhere])

    def _any_values(self, one: Sample) -> tuple[str, ...]:
        count = max(1, len(one.drawn))
        is_big = any(x.numel() >= _FEW_ELEMENTS for x in one.forms.values())
        if is_big and self._random.random() < 0.2:
            return _alone(self._random.choice(_EXTREME), self._random.randrange(count), count)
        return tuple(self._random.choice((NORMAL, NORMAL, *_MILD)) for _ in range(count))

    @property
    def _odd(self) -> list[str]:
        return [name for name in self._subject.kernel.layouts if name != CONTIGUOUS]

    def _laid_out(self, one: Sample, names: Iterable[str], only: str = "") -> list[Case]:
        """Return the case in each of these layouts that makes a difference to it."""
        cases = (replace(one.case, layout=name, only=only) for name in names)
        return [case for case in cases if layouts_of(case, one.forms, self._subject)]

    def _check_names(self) -> None:
        names = list(dict.fromkeys(name for one in self._seen for name in one.names))
        floats = {
            path[0]
            for one in self._seen
            for path, x in one.forms.items()
            if x.is_floating_point() or x.is_complex()
        }
        subject = self._subject
        check_names(names, subject.grad, subject.kernel.inplace, subject.layouts_by_input)
        for name in set(subject.grad) - floats:
            raise BadUse(
                f"grad names {name!r}, which is not a floating-point tensor. Leave it out."
            )


def check_names(
    inputs: Sequence[str], grad: Iterable[str], inplace: Iterable[str], laid_out: Iterable[str]
) -> None:
    for option, names, known in (
        ("grad", grad, inputs),
        ("inplace", inplace, [*inputs, UPSTREAM]),
        ("layouts", laid_out, [*inputs, UPSTREAM]),
    ):
        for name in names:
            if name not in known:
                raise BadUse(
                    f"{option} names {name!r}, which is not an input. "
                    f"Choose from: {', '.join(known)}."
                )
    if grad and UPSTREAM in inputs:
        raise BadUse(f"with `grad`, {UPSTREAM!r} stands for upstream gradients. Rename that input.")


def _always(size: float) -> Callable[[Axis], Any]:
    """Pick that size, and the last of each choice, since the typical case has the first."""
    return lambda axis: size if axis.is_size else axis.options[-1]


def _alone(name: str, place: int, count: int) -> tuple[str, ...]:
    return tuple(name if i == place else NORMAL for i in range(count))


def _distinct(cases: Iterable[Case]) -> list[Case]:
    return list({str(case): case for case in cases}.values())

"""The error budget: a kernel may be a small factor worse than plain PyTorch in its dtype."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

from kernelrefs.steps import blocks

FINEST_UNIT = 2.0**-18  # float32 kernels differ by more than a rounding: long sums, fast exp
FINEST_FLOAT64_UNIT = 2.0**-44  # so do float64 kernels, and the reference is no more exact
ELEMENT_NOISE = 8
ELEMENT_ROUNDINGS = 4
OVERALL_NOISE = 2.5  # a store that truncates has twice the error of one that rounds
GAIN_NOISE = 4
SHORT_ROW = 32
# The baseline can be unusually accurate on one row by chance, so each row's limit has a minimum:
# the relative noise of a typical row for its average, and of a noisy row for its worst element.
TYPICAL_ROW = 0.5  # quantiles of the rows' relative noise
NOISY_ROW = 0.95
_BLOCK_ELEMENTS = 1 << 16  # so few that each step finds its operands in the processor's cache
_FLOAT64_NOISE = 2.0**-44  # of the inputs' size: below this, a reference is a computed zero


class TooLoose(ValueError):
    """The budget could not tell the reference from zeros, so a pass would mean nothing."""


@dataclass(frozen=True)
class Verdict:
    """The share of its allowance that each clause used. Up to 1 passes."""

    worst: float
    overall: float
    gain: float
    _elements: Callable[[], Tensor]

    @functools.cached_property
    def elements(self) -> Tensor:
        """The share of each element, in the output's shape. Only a failure needs it."""
        return self._elements()

    @property
    def shares(self) -> dict[str, float]:
        return {"worst element": self.worst, "overall error": self.overall, "gain": self.gain}

    @property
    def used(self) -> float:
        return max(self.shares.values())


def is_rounded(dtype: torch.dtype) -> bool:
    """Tell whether kernels compute in `dtype`. An 8-bit float is a code, exact like an integer."""
    return (dtype.is_floating_point or dtype.is_complex) and dtype.itemsize > 1


def unit_roundoff(dtype: torch.dtype) -> float:
    """Return the relative error that one rounding is allowed in `dtype`."""
    info = torch.finfo(dtype)
    return FINEST_FLOAT64_UNIT if info.bits == 64 else max(info.eps / 2, FINEST_UNIT)


def coarsest_unit(tensors: Iterable[Tensor]) -> float:
    """Return the largest unit roundoff among `tensors`, or 0 if all of them are exact."""
    return max((unit_roundoff(x.dtype) for x in tensors if is_rounded(x.dtype)), default=0)


def least_mask(dtype: torch.dtype) -> float:
    """Return the size from which a number stands for infinity, as a mask's -1e9 does."""
    return 6e4 if dtype == torch.float16 else 9e8


def scale_of(inputs: Iterable[Tensor]) -> float:
    """Estimate the size of the largest input, from the first elements of each, without masks."""
    scale = 0.0
    for x in inputs:
        if x.is_floating_point() or x.is_complex():
            head = x.to_dense().flatten()[: 1 << 16]
            sizes = head.to(torch.complex128 if x.is_complex() else torch.float64).abs()
            scale = max(scale, float(_rms(sizes.where(sizes < least_mask(x.dtype), 0))))
    return scale


@dataclass(frozen=True)
class Roundoff:
    """How coarsely a kernel may round."""

    unit: float  # of its dtypes
    input_scale: float  # what the unit is relative to, where the reference is all zeros
    declared: float = 0  # a coarser unit that its author has owned up to, such as TF32's
    factor: float = 1  # on the random error, for an algorithm that amplifies it, as Winograd's does


@dataclass(frozen=True)
class Spread:
    """A second estimate of a correct kernel's error, as RMS values."""

    elements: Tensor
    gain: float  # of the error's inner product with the reference


class Budget:
    """What one output may be, given its float64 `reference` and its `baseline`.

    The RMS of the baseline's error counts only up to `most_noise`. Where a `spread` is larger,
    that counts. A baseline that `is_sound` is also trusted on how far the gain moves by chance.
    """

    def __init__(
        self,
        reference: Tensor,
        baseline: Tensor,
        roundoff: Roundoff,
        *,
        most_noise: float = math.inf,
        spread: Spread | None = None,
        is_sound: bool = False,
    ) -> None:
        self.reference = reference
        self.dtype = baseline.dtype
        self._unit = max(roundoff.unit, roundoff.declared)
        self._factor = roundoff.factor
        self._rows = _rows(reference)
        self._spread = None if spread is None else _rows(spread.elements)
        self._blocks = blocks(len(self._rows), self._rows.shape[1], _BLOCK_ELEMENTS)

        # Per row: the RMS of the reference and of the baseline's error, and their inner product.
        size, noise, bias = torch.zeros(3, len(self._rows), dtype=torch.float64)
        baseline_rows = _rows(baseline)
        for block in self._blocks:
            exact, error, _ = self._compare(baseline_rows[block], block)
            size[block] = _rms(exact)
            noise[block] = _rms(error)
            bias[block] = _dot(error, exact)
        self.baseline_noise = float(_rms(noise))
        self._one_rounding = roundoff.unit * float(_rms(size))
        if self.baseline_noise > most_noise:
            noise, bias = (x * (most_noise / self.baseline_noise) for x in (noise, bias))

        self._is_zero = self._is_computed_zero(float(_rms(size)), roundoff.input_scale)
        if self._is_zero:
            floor = self._unit * roundoff.input_scale
        else:
            floor = float(_rms(size)) * min(FINEST_UNIT, self._unit) / 4
        self._noise, self._peak_noise = self._row_noise(size, noise, floor, roundoff.declared)
        self._counted = (size > 0) | self._is_zero  # masked rows would dilute an average

        norms = size * math.sqrt(self._rows.shape[1])
        self._energy = float(_dot(norms, norms))
        chance = max(float((self._noise * norms).norm()), spread.gain if spread else 0)
        if is_sound and self._energy:
            # Errors that share one cause do not cancel within a row, and scatter the rows' gains.
            scatter = bias - norms.square() * (bias.sum() / self._energy)
            chance = max(chance, float(scatter.norm()))
        systematic = self._unit * self._energy + abs(float(bias.sum()))
        self._gain_limit = systematic + GAIN_NOISE * self._factor * chance

    @property
    def baseline_roundings(self) -> float:
        """The baseline's error, in unit roundoffs of the reference's RMS."""
        return self.baseline_noise / self._one_rounding if self._one_rounding else math.inf

    def _is_computed_zero(self, size: float, input_scale: float) -> bool:
        """Tell whether a reference with this RMS is only what float64 leaves of an exact zero.

        A small result of large inputs, such as a reciprocal, is not: a coarser dtype gives it too.
        """
        is_visible = size > max(_FLOAT64_NOISE, torch.finfo(self.dtype).smallest_normal)
        is_confirmed = self.dtype != torch.float64 and self.baseline_noise < size / 2
        return size <= input_scale * _FLOAT64_NOISE and not (is_visible and is_confirmed)

    def _row_noise(self, size: Tensor, noise: Tensor, floor: float, precision: float) -> Tensor:
        """Estimate each row's error in a correct kernel: typically, and at worst."""
        is_short = self._rows.shape[1] < SHORT_ROW  # too few elements to tell their noise
        if is_short:
            noise = _rms(noise).expand_as(size)
        relative = (noise / size)[size > 0]
        info = torch.finfo(self.dtype)
        noise = noise.clamp(min=max(floor, info.smallest_normal * info.eps))
        if self._spread is not None:
            spread = _rms(self._spread)
            noise = noise.maximum(spread.clamp(min=_rms(spread) if is_short else spread.median()))
        shares = (_quantile(relative, rank) for rank in (TYPICAL_ROW, NOISY_ROW))
        return torch.stack(
            [noise.maximum(size * max(s, self._unit / 4, precision)) for s in shares]
        )

    def refuse_if_zeros_pass(self) -> None:
        """Raise TooLoose if zeros would pass for a reference that is not zero."""
        subnormal = torch.finfo(self.dtype).smallest_normal ** 2 * self.reference.numel()
        if self._is_zero or self._energy > self._gain_limit + subnormal:
            return
        rounded = self.reference.to(self.dtype)
        if self.measure(rounded.where(~rounded.isfinite(), 0)).used <= 1:
            raise TooLoose(
                f"all zeros would pass: in {self.dtype}, rounding alone is about as large as the "
                "reference. Use inputs that cancel or underflow less."
            )

    def measure(self, output: Tensor) -> Verdict:
        """Work out how much of the budget `output` uses."""
        rows = _rows(output)
        noise, bias = torch.zeros(2, len(rows), dtype=torch.float64)
        worst = torch.zeros((), dtype=torch.float32)
        for block in self._blocks if rows.numel() else ():
            exact, error, is_misplaced = self._compare(rows[block], block)
            noise[block] = _rms(error)
            bias[block] = _dot(error, exact)
            worst = worst.maximum(self._shares(block, exact, error, is_misplaced).amax().float())
        overall = float(_rms((noise / self._noise)[self._counted]))
        gain = abs(float(bias.sum()))
        return Verdict(
            float(worst),
            overall / (OVERALL_NOISE * self._factor),
            gain / self._gain_limit if gain else 0.0,
            functools.partial(self._elements, rows),
        )

    def _elements(self, rows: Tensor) -> Tensor:
        elements = torch.empty(rows.shape, dtype=torch.float32)
        for block in self._blocks:
            elements[block] = self._shares(block, *self._compare(rows[block], block))
        return elements.reshape(self.reference.shape)

    def _shares(
        self, block: slice, exact: Tensor, error: Tensor, is_misplaced: Tensor | None
    ) -> Tensor:
        """Divide each element's error by its limit. This overwrites `error`."""
        peak = self._peak_noise[block, None]
        if self._spread is not None:
            peak = peak.maximum(self._spread[block])
        allowed = exact.abs().mul_(ELEMENT_ROUNDINGS * self._unit * self._factor)
        allowed += ELEMENT_NOISE * self._factor * peak
        shares = error.abs_().div_(allowed).clamp_(max=1e30)
        return shares if is_misplaced is None else shares.masked_fill_(is_misplaced, math.inf)

    def _compare(self, actual: Tensor, block: slice) -> tuple[Tensor, Tensor, Tensor | None]:
        """Compare a block of rows with the reference.

        Returns the reference, the error, and a mask of misplaced NaN and Inf, or None where all is
        finite. The reference and the error are zero where they would not be finite.
        """
        exact, info = self._rows[block].double(), torch.finfo(self.dtype)
        error = actual.to(torch.float64, copy=True).sub_(exact)
        if not error.numel():
            return exact, error, None
        # Masks are slow, so each is made only for a block that needs it.
        sizes, is_misplaced = self._rows[block].abs(), None
        if not (float(sizes.amax()) <= info.max and math.isfinite(error.sum())):
            got, rounded = actual.double(), exact.to(self.dtype).double()
            both_finite = rounded.isfinite() & got.isfinite()
            is_misplaced = ~(both_finite | (got == rounded) | (got.isnan() & rounded.isnan()))
            exact, error = exact.where(rounded.isfinite(), 0), error.where(both_finite, 0)
        if not float(sizes.amin()) >= info.smallest_normal:  # hardware flushes subnormals
            error.masked_fill_(sizes.maximum(actual.abs()) < info.smallest_normal, 0)
        return exact, error, is_misplaced


def _rows(x: Tensor) -> Tensor:
    return x.reshape(math.prod(x.shape[:-1]), x.shape[-1] if x.ndim else 1)


def _quantile(x: Tensor, rank: float) -> float:
    return float(x.kthvalue(int(rank * len(x)) + 1).values) if len(x) else 0.0


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(-1)


def _rms(x: Tensor) -> Tensor:
    norm: Tensor = torch.linalg.vector_norm(x, dim=-1)
    return norm / math.sqrt(max(1, x.shape[-1]))

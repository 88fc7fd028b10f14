"""The error budget: a kernel may be a small factor worse than plain PyTorch in its dtype."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

FINEST_UNIT = 2.0**-18  # float32 kernels differ by more than a rounding: long sums, fast exp
ELEMENT_NOISE, ELEMENT_ROUNDINGS = 8, 4
OVERALL_NOISE = 2
GAIN_NOISE = 4
SHORT_ROW = 32
# A row's errors can share one rounding, with which the baseline was merely lucky. So no row is
# held to less than the relative noise of a typical row on average, or of a noisy one at worst.
TYPICAL_ROW, NOISY_ROW = 0.5, 0.95
_FLOAT64_NOISE = (
    2.0**-44
)  # of the inputs' size: below this, a reference is a zero that was computed


class TooLoose(ValueError):
    """The budget could not tell the reference from zeros, so a pass would mean nothing."""


@dataclass(frozen=True)
class Verdict:
    """The share of its allowance that each clause used. Up to 1 passes."""

    elements: Tensor  # in the output's shape
    overall: float
    gain: float

    @property
    def shares(self) -> dict[str, float]:
        worst = float(self.elements.max()) if self.elements.numel() else 0.0
        return {"worst element": worst, "overall error": self.overall, "gain": self.gain}

    @property
    def used(self) -> float:
        return max(self.shares.values())


def unit_roundoff(dtype: torch.dtype) -> float:
    return max(torch.finfo(dtype).eps / 2, FINEST_UNIT)


class Budget:
    """What one output may be, given its float64 `reference` and its `baseline`.

    `inputs` set the unit roundoff, and the scale of a reference that is all zeros. `precision`
    is a coarser unit roundoff that a backend has declared, such as TF32's.
    """

    def __init__(
        self, reference: Tensor, baseline: Tensor, inputs: Sequence[Tensor], precision: float = 0
    ) -> None:
        self.reference = reference
        self.dtype = baseline.dtype
        floats = [x for x in inputs if x.is_floating_point()]
        self._unit = max(precision, *(unit_roundoff(x.dtype) for x in floats or [baseline]))
        self._rounded = _rows(reference.to(self.dtype))
        self._is_finite = self._rounded.isfinite()
        self._exact = _rows(reference).where(self._is_finite, 0)

        baseline_error = (_rows(baseline) - self._exact).nan_to_num(0, 0, 0) * self._is_finite
        scale = max((float(_rms(x.double().nan_to_num(0, 0, 0))) for x in floats), default=0)
        whole = float(_rms(self._exact))
        is_zero = whole <= scale * _FLOAT64_NOISE
        floor = self._unit * scale if is_zero else whole * 2.0**-20
        self._noise, self._peak_noise = self._row_noise(baseline_error, floor, precision)
        self._counted_rows = self._exact.any(-1) | is_zero  # masked rows would dilute an average
        energy = float(self._exact.square().sum())
        self._gain_limit = (
            self._unit * energy
            + abs(float((baseline_error * self._exact).sum()))
            + GAIN_NOISE * float((self._noise * self._exact).norm())
        )
        if not is_zero and energy <= self._gain_limit + self._subnormal_energy():
            self._refuse_if_zeros_pass()

    def _subnormal_energy(self) -> float:
        return torch.finfo(self.dtype).smallest_normal ** 2 * self._exact.numel()

    def _refuse_if_zeros_pass(self) -> None:
        if self.measure(self._rounded.where(~self._is_finite, 0)).used <= 1:
            raise TooLoose(
                f"all zeros would pass: in {self.dtype}, rounding alone is about as large as the "
                "reference. Use inputs that cancel or underflow less."
            )

    def _row_noise(self, error: Tensor, floor: float, precision: float) -> list[Tensor]:
        """Per row, the error to be expected of a correct kernel: typically, and at worst."""
        size, noise = _rms(self._exact, -1), _rms(error, -1)
        if error.shape[-1] < SHORT_ROW:  # too few elements to tell their noise
            noise = _rms(error).expand_as(size)
        relative = (noise / size)[size > 0].sort().values.tolist() or [0.0]
        info = torch.finfo(self.dtype)
        noise = noise.clamp(min=max(floor, info.smallest_normal * info.eps))
        shares = (relative[int(rank * len(relative))] for rank in (TYPICAL_ROW, NOISY_ROW))
        return [noise.maximum(size * max(share, self._unit / 4, precision)) for share in shares]

    def measure(self, output: Tensor) -> Verdict:
        actual = _rows(output).double()
        smallest = torch.finfo(self.dtype).smallest_normal
        both_subnormal = (actual.abs() < smallest) & (self._exact.abs() < smallest)
        is_compared = self._is_finite & actual.isfinite()
        error = (actual - self._exact).where(is_compared & ~both_subnormal, 0)

        allowed = (
            ELEMENT_ROUNDINGS * self._unit * self._exact.abs() + ELEMENT_NOISE * self._peak_noise
        )
        is_same = (actual == self._rounded) | (actual.isnan() & self._rounded.isnan())
        elements = (error.abs() / allowed).where(is_compared | is_same, math.inf)
        gain = abs(float((error * self._exact).sum()))
        return Verdict(
            elements.reshape(self.reference.shape),
            overall=float(_rms((error / self._noise)[self._counted_rows])) / OVERALL_NOISE,
            gain=gain / self._gain_limit if gain else 0.0,
        )


def _rows(x: Tensor) -> Tensor:
    return x.reshape(math.prod(x.shape[:-1]), x.shape[-1] if x.ndim else 1)


def _rms(x: Tensor, axis: int | None = None) -> Tensor:
    return x.square().mean(axis, keepdim=axis is not None).sqrt().nan_to_num(0)

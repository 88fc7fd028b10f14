"""Judges a floating-point output against a user's reference, whose baseline may mislead.

The first opinion is the baseline's. A lucky baseline would raise a false alarm, and a poor one
would let bugs through. So it counts only up to a few roundings, and an output that fails it gets
a second opinion, from how far rounding moves the float64 result.
"""

from __future__ import annotations

import math
from collections.abc import Iterable

import torch
from torch import Tensor

from kernelrefs.budget import ELEMENT_NOISE, OVERALL_NOISE, Budget, Roundoff, Spread, TooLoose
from kernelsuites.engine.judging import Finding, measured
from kernelsuites.engine.wobble import ROUNDING_RMS, rms

POOR = 4  # a baseline is poor if its error is this many times what rounding explains
_CHANCE = 1.5  # the spread comes from few runs
_FEW = 16  # elements. So few may all be near zero by chance


class PoorBaseline(TooLoose, AssertionError):
    """An output is as good as the baseline, but that is too far from the reference to mean much."""


def judge_rounded(
    output: Tensor, exact: Tensor, baseline: Tensor, roundoff: Roundoff, wobbled: Iterable[Tensor]
) -> Finding:
    """`wobbled` are results with rounding errors put in. They are read only if need be."""
    unit = max(roundoff.unit, roundoff.declared)
    one_rounding = unit * rms(exact.where(exact.to(baseline.dtype).isfinite(), 0))
    first = Budget(exact, baseline, roundoff, most_noise=POOR * one_rounding)
    if (used := first.measure(output).used) <= 1:
        return _passed(used, first)

    spread = spread_of(exact, wobbled, unit)
    most_noise = POOR * max(one_rounding, rms(spread.elements))
    trust = most_noise / first.baseline_noise if first.baseline_noise > most_noise else 1
    errors = (baseline - exact).abs().nan_to_num(0, 0)
    sound = _with_allowances(spread, trust * errors)
    second = Budget(exact, baseline, roundoff, most_noise=most_noise, spread=sound)
    finding = measured(output, second)
    if not finding.complaint:
        return finding if exact.numel() < _FEW else _passed(finding.used, second)

    trusting = Budget(exact, baseline, roundoff, spread=_with_allowances(spread, errors))
    if trust < 1 and trusting.measure(output).used <= 1:
        times = POOR / trust if trust else math.inf
        return _doubted(
            finding, trusting, f"has {times:.3g} times the error that rounding explains"
        )
    if _overflows_alike(output, exact, baseline):
        return _doubted(finding, trusting, "has NaN or Inf that it does not have in float64")
    return finding


def spread_of(exact: Tensor, wobbled: Iterable[Tensor], unit: float) -> Spread:
    """Measure how far the result moves, with one more rounding for the store."""
    finite = exact.nan_to_num(0, 0, 0)
    squares, gain_squares, count = torch.zeros_like(exact), 0.0, 0
    for other in wobbled:
        movement = (other - exact).nan_to_num(0, 0, 0)
        squares += movement.square()
        gain_squares += float((movement * finite).sum().square())
        count += 1
    elements = torch.hypot((squares / max(1, count)).sqrt(), ROUNDING_RMS * unit * finite)
    return Spread(elements, math.sqrt(gain_squares / max(1, count)))


def _with_allowances(spread: Spread, baseline_errors: Tensor) -> Spread:
    """Allow for chance, and for an element in which the baseline errs far more than in its row.

    The errors within a row may share one cause, and those of a few rows do not average out.
    """
    squares = spread.elements.square()
    squares = squares.sum(-1) if squares.ndim > 1 else squares
    rows = 1 / float((squares / squares.sum()).square().sum()) if squares.any() else 1  # in effect
    outliers = baseline_errors * OVERALL_NOISE / ELEMENT_NOISE
    elements = outliers.maximum(spread.elements * (1 + _CHANCE / math.sqrt(rows)))
    return Spread(elements, spread.gain * _CHANCE)


def _passed(used: float, budget: Budget) -> Finding:
    try:
        budget.refuse_if_zeros_pass()
    except TooLoose as doubt:
        return Finding(doubt=doubt)
    return Finding(used)


def _overflows_alike(output: Tensor, exact: Tensor, baseline: Tensor) -> bool:
    """Tell whether the output has stray NaN or Inf, and only where the baseline has them too."""
    stray = exact.to(baseline.dtype).isfinite() & ~output.isfinite()
    return bool(stray.any()) and not (stray & baseline.isfinite()).any()


def _doubted(finding: Finding, trusting: Budget, fault: str) -> Finding:
    zeros = ", so that all zeros would pass" if _passed(0, trusting).doubt else ""
    return Finding(
        doubt=PoorBaseline(
            f"the baseline is poor: in {trusting.dtype}, the reference itself {fault}{zeros}. "
            "The kernel is no better. Make the reference compute in float32, or, if this loss is "
            f"meant, declare a precision.\nAgainst a sound baseline: {finding.complaint}"
        )
    )

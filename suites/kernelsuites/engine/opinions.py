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

from kernelrefs.budget import ELEMENT_NOISE, OVERALL_NOISE, Budget, Roundoff, TooLoose
from kernelsuites.engine.judging import Finding, measured
from kernelsuites.engine.wobble import ROUNDING_RMS, rms

POOR = 4  # a baseline is poor if its error is this many times what rounding explains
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
    most_noise = POOR * max(one_rounding, rms(spread))
    spread *= _allowance_for_chance(spread)
    # A baseline may err in one element far more than in the rest of its row.
    outliers = (baseline - exact).abs().nan_to_num(0, 0) * OVERALL_NOISE / ELEMENT_NOISE
    trust = most_noise / first.baseline_noise if first.baseline_noise > most_noise else 1
    sound = spread.maximum(trust * outliers)
    second = Budget(exact, baseline, roundoff, most_noise=most_noise, spread=sound)
    finding = measured(output, second)
    if not finding.complaint:
        return finding if exact.numel() < _FEW else _passed(finding.used, second)

    trusting = Budget(exact, baseline, roundoff, spread=spread.maximum(outliers))
    if trust < 1 and trusting.measure(output).used <= 1:
        times = POOR / trust if trust else math.inf
        return _doubted(
            finding, trusting, f"has {times:.3g} times the error that rounding explains"
        )
    if _overflows_alike(output, exact, baseline):
        return _doubted(finding, trusting, "has NaN or Inf that it does not have in float64")
    return finding


def spread_of(exact: Tensor, wobbled: Iterable[Tensor], unit: float) -> Tensor:
    """Return the RMS of each element's movement, with one more rounding for the store."""
    squares, count = torch.zeros_like(exact), 0
    for other in wobbled:
        squares += (other - exact).nan_to_num(0, 0, 0).square()
        count += 1
    store = ROUNDING_RMS * unit * exact.nan_to_num(0, 0, 0)
    return (squares / max(1, count) + store.square()).sqrt()


def _allowance_for_chance(spread: Tensor) -> float:
    """The errors within a row may share one cause, and those of a few rows do not average out."""
    squares = spread.square().sum(-1) if spread.ndim > 1 else spread.square()
    if not squares.any():
        return 1
    rows = 1 / float((squares / squares.sum()).square().sum())  # that carry the error, in effect
    return 1 + 1.5 / math.sqrt(rows)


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

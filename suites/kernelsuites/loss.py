"""The `loss` suite: cross-entropy, forward and backward."""

from __future__ import annotations

from typing import Any

import torch

from kernelrefs import loss
from kernelsuites.engine.calls import Call
from kernelsuites.engine.cases import (
    LAYOUTS,
    Case,
    Conventions,
    Draw,
    Op,
    guarded,
    layouts_and_state,
)
from kernelsuites.engine.harness import conformance
from kernelsuites.engine.harness import pytest_generate_tests as pytest_generate_tests


def cross_entropy_inputs(
    draw: Draw,
    shape: tuple[int, int] = (12, 100),
    size: float = 2,
    mean: float = 0,
    masked: int = 0,
    ignored: slice = slice(0),
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
    softcap: float | None = None,
    z_loss: float = 0.0,
) -> Call:
    """The first `masked` classes have logits of -inf, and the rows in `ignored` have no target."""
    rows, classes = shape
    logits = size * draw.normal(rows, classes) + mean
    logits[:, :masked] = -torch.inf
    target = masked + (draw.uniform(rows).double() * (classes - masked)).long()
    target[0], target[-1] = masked, classes - 1
    target[ignored] = ignore_index
    return Call(
        *draw.rounded(logits),
        target,
        ignore_index=ignore_index,
        reduction=reduction,
        label_smoothing=label_smoothing,
        softcap=softcap,
        z_loss=z_loss,
    )


def backward_inputs(draw: Draw, **options: Any) -> Call:
    """Add an upstream gradient, which is never near 1 or 0: those would hide its misuse."""
    call = cross_entropy_inputs(draw, **options)
    rows = len(call.args[0])
    grad_out = (1.5 + 2 * draw.uniform(rows)) * draw.normal(rows).sign()
    if call.kwargs["reduction"] != "none":
        grad_out = grad_out[0]
    return Call(*call.args, *draw.rounded(grad_out), **call.kwargs)


def _per_row(*cases: Case) -> list[Case]:
    """Make cases with a loss for each row. One draw then has enough of them."""
    variants = [case.variant("per-row", reduction="none") for case in cases]
    for case in variants:
        case.draws = 1
    return variants


SOME = slice(1, None, 3)
ALL = slice(None)
CASES = [
    *_per_row(
        Case("12x1024", shape=(12, 1024)),
        Case("13x3", shape=(13, 3)),
        Case("8x33001", shape=(8, 33001)),  # more classes than the largest usual block
        Case("high-logits", mean=100),  # exp overflows
        Case("low-logits", mean=-120),  # exp underflows, and padding of 0 would be the maximum
        Case("masked-classes", shape=(12, 300), masked=130),
        Case("ignore-index-7", shape=(16, 100), ignored=SOME, ignore_index=7),
        Case("smoothing", shape=(16, 37), mean=1, label_smoothing=0.2),
        Case("softcap", shape=(16, 37), size=1.5, mean=-3, softcap=4.0),
        Case("z-loss", shape=(16, 100), z_loss=0.02),
        *LAYOUTS,
        Case("512x32000", shape=(512, 32000), ignored=SOME, tier="full", timed=True),
        Case("33x128256", shape=(33, 128256), label_smoothing=0.1, tier="full"),
    ),
    Case("sum", shape=(3, 100), ignored=SOME, reduction="sum"),
    Case("sum-all-ignored", shape=(3, 100), ignored=ALL, reduction="sum", draws=1),
    Case("mean", shape=(3, 100), ignored=SOME),
    Case(
        "mean-all-options",
        shape=(3, 32),
        ignored=SOME,
        label_smoothing=0.1,
        softcap=8.0,
        z_loss=0.01,
    ),
    Case("mean-of-1031", shape=(1031, 40), ignored=SOME, tier="full"),
]
FURTHER_CASES = _per_row(
    *layouts_and_state(shape=(8, 40)), guarded("13x127", shape=(13, 127), ignored=SOME)
)
CONVENTIONS: Conventions = {
    "a mean that counts the ignored rows too": {"count_ignored": True},
    "smoothing that is spread over the other classes only": {"smooth_others": True},
    "a sum over the rows": {"reduction": "sum"},
    "a mean over the rows": {"reduction": "mean"},
}

CROSS_ENTROPY = Op(
    loss.cross_entropy,
    cross_entropy_inputs,
    CASES,
    outputs={"loss": ("row",)},
    further_cases=FURTHER_CASES,
    overwritable=[0],
    conventions=CONVENTIONS,
)
CROSS_ENTROPY_BACKWARD = Op(
    loss.cross_entropy_backward,
    backward_inputs,
    # The mean of no rows is NaN in some libraries and 0 in others, but its gradient is 0 in all.
    [*CASES, Case("mean-all-ignored", shape=(3, 100), ignored=ALL, draws=1)],
    outputs={"dlogits": ("row", "column")},
    further_cases=FURTHER_CASES,
    upstream=[2],
    overwritable=[0],
    conventions=CONVENTIONS,
)

test_cross_entropy = conformance(CROSS_ENTROPY)
test_cross_entropy_backward = conformance(CROSS_ENTROPY_BACKWARD)

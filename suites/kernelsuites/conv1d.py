"""The `conv1d` suite: the short causal convolution, forward and backward."""

from __future__ import annotations

from typing import Any

from kernelrefs import conv1d
from kernelsuites.engine.calls import Call
from kernelsuites.engine.cases import LAYOUTS, Case, Draw, Op, guarded, layouts_and_state
from kernelsuites.engine.harness import conformance
from kernelsuites.engine.harness import pytest_generate_tests as pytest_generate_tests


def conv_inputs(
    draw: Draw,
    shape: tuple[int, int, int] = (2, 9, 32),
    taps: int = 4,
    bias: bool = True,
    activation: str | None = None,
    initial: bool = False,
    final: bool = False,
    size: float = 1,
) -> Call:
    """`shape` is batch, tokens, channels. `initial` and `final` say which states there are."""
    batch, _, channels = shape
    x, weight, offsets, state = draw.rounded(
        size * draw.normal(*shape),
        0.5 * draw.normal(channels, taps),
        0.5 * draw.normal(channels),
        size * draw.normal(batch, channels, taps - 1),
    )
    return Call(
        x,
        weight,
        offsets if bias else None,
        state if initial else None,
        activation=activation,
        output_final_state=final,
    )


def backward_inputs(draw: Draw, **options: Any) -> Call:
    """Add upstream gradients. The output's has a mean, so that the bias's does not cancel."""
    call = conv_inputs(draw, **options)
    x, weight = call.args[:2]
    grad_out, grad_final_state = draw.rounded(
        draw.normal(*x.shape) + 0.25, draw.normal(len(x), len(weight), weight.shape[1] - 1)
    )
    has_final_state = call.kwargs["output_final_state"]
    upstream = (grad_out, grad_final_state if has_final_state else None)
    return Call(*call.args, *upstream, activation=call.kwargs["activation"])


CASES = [
    Case("1x64x64", shape=(1, 64, 64)),
    Case("ragged-131x33", shape=(1, 131, 33)),
    Case("2-taps-no-bias", taps=2, bias=False),
    Case("3-taps", taps=3),
    Case("silu", activation="silu"),
    Case("silu-large", activation="silu", size=60),  # exp overflows
    Case("initial-state", initial=True),
    Case("final-state", final=True),
    Case("both-states-silu", shape=(2, 66, 32), initial=True, final=True, activation="silu"),
    Case("one-token", shape=(3, 1, 32), initial=True, final=True),
    Case("shorter-than-the-state", shape=(2, 2, 32), final=True),
    *LAYOUTS,
    Case("2x2048x2048", shape=(2, 2048, 2048), activation="silu", tier="full", timed=True),
    Case("3x1031x130", shape=(3, 1031, 130), initial=True, final=True, tier="full"),
]
FURTHER_CASES = [
    *layouts_and_state(shape=(3, 5, 32)),
    Case("layouts-of-states", check="layouts", shape=(3, 5, 32), initial=True, final=True),
    guarded("7x33", shape=(2, 7, 33), taps=3),
    guarded("both-states", shape=(2, 7, 33), initial=True, final=True),
]
CONVENTIONS = {"flipped taps, of which the first meets the present token": {"flipped": True}}
TOKENS = ("batch", "token", "channel")
STATE = ("batch", "channel", "slot")

CAUSAL_CONV1D = Op(
    conv1d.causal_conv1d,
    conv_inputs,
    CASES,
    outputs={"y": TOKENS, "final_state": STATE},
    further_cases=FURTHER_CASES,
    conventions=CONVENTIONS,
)
CAUSAL_CONV1D_BACKWARD = Op(
    conv1d.causal_conv1d_backward,
    backward_inputs,
    CASES,
    outputs={
        "dx": TOKENS,
        "dweight": ("channel", "tap"),
        "dbias": ("channel",),
        "dinitial_state": STATE,
    },
    further_cases=FURTHER_CASES,
    upstream=[4, 5],
    conventions=CONVENTIONS,
)

test_causal_conv1d = conformance(CAUSAL_CONV1D)
test_causal_conv1d_backward = conformance(CAUSAL_CONV1D_BACKWARD)

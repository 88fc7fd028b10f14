"""The `rope` suite: rotary position embedding, forward and backward."""

from __future__ import annotations

from typing import Any

import torch

from kernelrefs import rope
from kernelsuites.engine.calls import Call
from kernelsuites.engine.cases import LAYOUTS, Case, Draw, Op, guarded, layouts_and_state
from kernelsuites.engine.harness import conformance
from kernelsuites.engine.harness import pytest_generate_tests as pytest_generate_tests


def rope_inputs(
    draw: Draw,
    shape: tuple[int, int, int, int] = (2, 3, 3, 32),
    rotary: int | None = None,
    interleaved: bool = False,
    per_row: bool = False,
    float32_tables: bool = False,
    scale: float = 1,
) -> Call:
    """`shape` is batch, tokens, heads, D. `scale` multiplies the tables, as YaRN does."""
    batch, tokens, _, head = shape
    half = (rotary or head) // 2
    # Far into a sequence, even the slowest pair has turned.
    starts = (5000 + 20000 * draw.uniform(*([batch, 1] if per_row else [1]))).floor()
    positions = starts.double() + torch.arange(tokens)
    angles = positions[..., None] * 10000 ** -(torch.arange(half).double() / half)
    dtype = torch.float32 if float32_tables else draw.dtype
    cos, sin = ((scale * table).to(dtype) for table in (angles.cos(), angles.sin()))
    return Call(*draw.rounded(draw.normal(*shape)), cos, sin, interleaved=interleaved)


def backward_inputs(draw: Draw, **options: Any) -> Call:
    call = rope_inputs(draw, **options)
    return Call(*call.args, *draw.rounded(draw.normal(*call.args[0].shape)), **call.kwargs)


CASES = [
    Case("head128", shape=(1, 4, 4, 128)),
    Case("one-token", shape=(3, 1, 3, 64)),
    Case("ragged-19-head80", shape=(1, 19, 2, 80)),
    Case("33-heads", shape=(1, 2, 33, 16)),
    Case("tables-per-row", per_row=True),
    Case("float32-tables", float32_tables=True, dtypes=[torch.float16, torch.bfloat16]),
    Case("scaled-tables", scale=1.2),
    Case("partial", shape=(2, 3, 3, 64), rotary=24),
    Case("interleaved", interleaved=True),
    Case("interleaved-partial", shape=(2, 3, 3, 80), rotary=40, interleaved=True),
    *LAYOUTS,
    Case("2x2048x32-head128", shape=(2, 2048, 32, 128), tier="full", timed=True),
    Case("3x131x5-head256", shape=(3, 131, 5, 256), per_row=True, tier="full"),
]
FURTHER_CASES = [
    *layouts_and_state(shape=(3, 2, 2, 32)),
    guarded("head40", shape=(1, 5, 3, 40)),
    guarded("partial", shape=(1, 5, 3, 40), rotary=12),
]
CONVENTIONS = {
    "adjacent pairs (interleaved, as in GPT-J)": {"interleaved": True},
    "split halves (as in GPT-NeoX and Llama)": {"interleaved": False},
    "a rotation in the opposite direction": {"reverse": True},
}
AXES = ("batch", "token", "head", "column")

ROPE = Op(
    rope.rope,
    rope_inputs,
    CASES,
    outputs={"output": AXES},
    further_cases=FURTHER_CASES,
    overwritable=[0],
    conventions=CONVENTIONS,
)
ROPE_BACKWARD = Op(
    rope.rope_backward,
    backward_inputs,
    CASES,
    outputs={"dx": AXES},
    further_cases=FURTHER_CASES,
    upstream=[3],
    overwritable=[0, 3],
    conventions=CONVENTIONS,
)

test_rope = conformance(ROPE)
test_rope_backward = conformance(ROPE_BACKWARD)

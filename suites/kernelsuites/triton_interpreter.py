"""What Triton's own interpreter gets wrong, and kernelsuites.triton_cpu mends.

These are known failures. When one passes, the run fails, and that mend may be needed no longer.
"""

from collections.abc import Iterator

import pytest
import torch
import triton
import triton.language as tl

from kernelsuites import triton_cpu


@pytest.fixture(autouse=True)
def _without_the_plugin() -> Iterator[None]:
    with triton_cpu.stock_interpreter():
        yield


@triton.jit
def _probe(x: tl.tensor, wide_x: tl.tensor, out: tl.tensor, OP: tl.constexpr) -> None:
    places = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    tile = tl.load(x + places)
    if OP == "add":
        result = tile + tile
    elif OP == "dot":
        result = tl.dot(tile, tile)
    else:
        result = tl.load(wide_x + places).to(tile.dtype)
    tl.store(out + places, result.to(tl.float32))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])  # float16 shows that the probe is sound
@pytest.mark.parametrize("op", ["add", "dot", "round"])
def test_arithmetic(op: str, dtype: str) -> None:
    wide_x = torch.eye(16) * (2 - 2**-12)  # rounds up to 2, unless it is truncated
    x, out = wide_x.to(getattr(torch, dtype)), torch.empty(16, 16)
    _probe[(1,)](x, wide_x, out, OP=op)
    expected = {"add": 4, "dot": 4, "round": 2}[op]
    assert torch.equal(out, expected * torch.eye(16)), f"got {out[0, 0]}, expected {expected}"


@triton.jit
def _count(out: tl.tensor, n: tl.tensor) -> None:
    for _ in range(n):
        tl.store(out, tl.load(out) + 1)


def test_a_loop_to_an_argument() -> None:
    out = torch.zeros(1)
    _count[(1,)](out, 3)
    assert out.item() == 3

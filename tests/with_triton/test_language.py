"""Python's own constructs mean in a kernel what they do when it is compiled."""

import pytest
import torch
import triton
import triton.language as tl

from kernelsuites import triton_cpu


def test_scalar_arguments_have_their_compiled_dtypes():
    @triton.jit
    def kernel(out, scale, flag, small, large, wide: tl.int64, exact: tl.float64, default=3):
        tl.static_assert(scale.dtype == tl.float32 and flag.dtype == tl.int1)
        tl.static_assert(small.dtype == tl.int32 and large.dtype == tl.int64)
        tl.store(out, scale.to(tl.float64))
        tl.store(out + 1, small * small)  # wraps
        tl.store(out + 2, wide * wide + large * default)
        tl.store(out + 3, exact)

    out = torch.empty(4, dtype=torch.float64)
    kernel[(1,)](out, 0.1, True, 1 << 16, 1 << 31, 1 << 16, exact=0.1, num_warps=4)
    assert out.tolist() == [torch.tensor(0.1).item(), 0, 5 << 31, 0.1]


def test_a_loop_variable_is_a_scalar_of_its_bounds_dtype():
    @triton.jit
    def kernel(out, n):
        for i in range(n - 1, n):
            tl.store(out, i * 65536)
            tl.store(out + 1, i.to(tl.int64) * 65536)
            tl.store(out + 2, (3 - i) // 65536)  # towards zero, unlike Python's
        for j in tl.range(n.to(tl.int64), n - 1, -1, num_stages=2):
            tl.store(out + 3, j * 65536)
        for k in tl.static_range(1, 2):
            tl.store(out + 4 + tl.arange(0, k), 7)

    out = torch.empty(5, dtype=torch.int64)
    kernel[(1,)](out, 65537)
    assert out.tolist() == [0, 1 << 32, 0, 65537 << 16, 7]


def test_and_or_not_min_and_max_are_elementwise():
    @triton.jit
    def kernel(out, absent):
        i = tl.arange(0, 8)
        low, high = 2, 6
        tl.store(out + i, i >= low.to(tl.int64) and i < high)
        tl.store(out + 8 + i, not (i < low or i >= high))
        tl.store(out + 16 + i, max(min(i, high), low))
        if absent is not None and tl.load(absent):
            tl.store(out, 99)

    out = torch.empty(3, 8, dtype=torch.int32)
    kernel[(1,)](out, None)
    assert out.tolist() == [[0, 0, 1, 1, 1, 1, 0, 0]] * 2 + [[2, 2, 2, 3, 4, 5, 6, 6]]


def test_a_scalar_comparison_of_floats_can_mask_a_block():
    @triton.jit
    def kernel(out, x):
        i = tl.arange(0, 4)
        tl.store(out + i, 1, (tl.load(x) > 0) & (i < 2))

    out = torch.zeros(4)
    kernel[(1,)](out, torch.ones(1))
    assert out.tolist() == [1, 1, 0, 0]


def test_a_grid_function_gets_plain_values_and_a_module_gets_no_new_names():
    @triton.jit
    def kernel(out, n, BLOCK: tl.constexpr):
        tl.store(out + tl.program_id(0), tl.num_programs(0))

    def grid(meta):
        assert type(meta["n"]) is int
        return [triton.cdiv(meta["n"], meta["BLOCK"])]

    names, out = set(globals()), torch.zeros(3)
    kernel[grid](out, 9, BLOCK=4)
    assert out.tolist() == [3, 3, 3]
    assert set(globals()) == names


def test_an_error_keeps_its_type_and_its_line():
    @triton.jit
    def kernel(out):
        tl.store(out + tl.arange(0, 3), 0)

    with pytest.raises(ValueError, match="power of 2") as caught:
        kernel[(1,)](torch.zeros(4))
    (entry,) = (entry for entry in caught.traceback if entry.name == "kernel")
    assert "tl.arange(0, 3)" in str(entry.statement)


@pytest.mark.parametrize(("order", "last"), [("forward", 5), ("reverse", 0)])
def test_the_order_of_programs_shows_a_race(monkeypatch, order, last):
    @triton.jit
    def kernel(out):
        tl.store(out, tl.program_id(0) * 3 + tl.program_id(1))

    monkeypatch.setenv("KERNELGRID_TRITON_ORDER", order)
    out = torch.empty(1)
    kernel[(2, 3)](out)
    assert out.item() == last


@triton.jit
def doubled(x):
    tl.store(x, tl.load(x) + tl.load(x))


def test_the_stock_interpreter_can_still_be_had():
    stock, mended = torch.ones(2, 1, dtype=torch.bfloat16)
    with triton_cpu.stock_interpreter():
        doubled[(1,)](stock)
    doubled[(1,)](mended)
    assert stock.item() != 2
    assert mended.item() == 2

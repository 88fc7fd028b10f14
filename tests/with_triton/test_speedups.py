"""With the speed-ups, each step gives the type, the bits or the error that it gives without."""

import contextlib
import importlib
import itertools
import operator

import numpy as np
import pytest
import torch
import triton.language as tl
from triton.runtime.interpreter import TensorHandle

from kernelsuites import attention, fused, gdn, vae
from kernelsuites.backends import triton as backend
from kernelsuites.engine.cases import Draw
from kernelsuites.engine.staging import same_bits
from kernelsuites.engine.trial import as_tuple
from kernelsuites.triton_cpu import stock_interpreter, switch
from kernelsuites.triton_cpu.formats import rounded

OPERATORS = "add sub mul truediv and_ or_ lt le gt ge eq ne".split()  # noqa: SIM905
DTYPES = [tl.int1, tl.int8, tl.int32, tl.uint32, tl.int64, tl.bfloat16, tl.float32, tl.float64]
VALUES = np.array([2**31 - 1, -(2**31), 2**24 + 1, -3, 0, 1, 7, 2**40 + 1])
FLOATS = np.array([np.nan, np.inf, -np.inf, -0.0, 0.1, -2.5, 1e-40, 3e38])
CONSTANTS = [True, 0, -3, 2**24 + 1, 2**31, 2**40, -0.0, 0.1, 1e-40, 1e39, float("nan"), None]
SHAPES = [(), (1,), (2,), (4,), (2, 1), (1, 4), (2, 4), (2, 1, 4)]


@contextlib.contextmanager
def without_speedups():
    with stock_interpreter(), pytest.MonkeyPatch.context() as patch:
        for name in switch._MENDS:
            if name not in switch._SPEEDUPS:
                importlib.import_module(f"kernelsuites.triton_cpu.{name}").install(patch)
        yield


def tensor(dtype, shape=(8,), values=VALUES):
    numbers = np.resize(values, shape or 1)
    if dtype.is_ptr():
        handle = TensorHandle(numbers.astype(np.uint64), dtype)
    else:
        with np.errstate(over="ignore"):
            handle = rounded(numbers, dtype)
    return tl.tensor(handle, tl.block_type(dtype, list(shape)) if shape else dtype)


def outcome(step, *operands):
    try:
        with np.errstate(all="ignore"):
            x = step(*operands)
    except Exception as error:
        return repr(error)
    if isinstance(x, tl.constexpr):
        return outcome(lambda: x.value)
    if not isinstance(x, tl.tensor):
        return repr(x)
    data = x.handle.data
    return str((x.type, x.shape, x.numel, x.handle.dtype, data.dtype, data.tolist()))


def assert_alike(outcomes):
    with without_speedups():
        expected = outcomes()
    assert any("Error(" in one for one in expected)
    assert not all("Error(" in one for one in expected)
    assert outcomes() == expected


@pytest.mark.parametrize("name", OPERATORS)
def test_operators(name):
    def outcomes():
        tensors = [tensor(dtype) for dtype in (*DTYPES, tl.pointer_type(tl.float16))]
        tensors += [tensor(tl.float32, values=FLOATS), tensor(tl.int64, values=VALUES[::-1])]
        others = [*CONSTANTS, tl.constexpr(5), tensor(tl.int32, ()), tensor(tl.float32, (8, 1))]
        pairs = [*itertools.product(tensors, tensors + others), *itertools.product(others, tensors)]
        return [outcome(getattr(operator, name), *pair) for pair in pairs]

    assert_alike(outcomes)


@pytest.mark.parametrize("dtype", [tl.int32, tl.float16, tl.pointer_type(tl.int64)], ids=str)
def test_broadcasting(dtype):
    pairs = list(itertools.product(SHAPES, SHAPES))
    assert_alike(
        lambda: [outcome(operator.add, tensor(dtype, a), tensor(tl.int32, b)) for a, b in pairs]
    )


def test_indexing():
    at = np.s_
    indices = [None, at[:, None], at[None, :], at[1:, None], at[0, None], at[:, :], at[None, None]]
    pairs = list(itertools.product(SHAPES, indices))
    assert_alike(lambda: [outcome(operator.getitem, tensor(tl.int32, a), i) for a, i in pairs])


def test_shapes_that_equal_a_known_one_are_still_checked():
    shapes = [[4], [4.0], [3], [tl.constexpr(4)], [1], [True], [1 << 11, 1 << 11]]
    assert_alike(lambda: [outcome(tl.full, shape, 1, tl.int32) for shape in shapes])


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize(
    "op",
    [fused.RMSNORM_RESIDUAL, vae.CONV2D_K3, attention.VARLEN_ATTENTION, gdn.GATED_DELTA_RULE],
    ids=lambda op: op.name,
)
def test_whole_kernels(op, dtype):
    call, kernel = op.inputs(Draw(op.name, dtype)), getattr(backend, op.name)
    with without_speedups():
        expected = as_tuple(call.to(kernel))
    for output, plain in zip(as_tuple(call.to(kernel)), expected, strict=True):
        assert same_bits(output, plain)

"""The audit's arithmetic, held against what the libraries themselves accept."""

import contextlib
import tracemalloc

import numpy as np
import pytest
import torch

from kernelgrid.model.weakness import Fault
from kernelsuites.slack import numpy_calls, torch_calls
from kernelsuites.slack.tally import Tally

SHAPES = [(), (7,), (5, 3), (2, 3, 4)]
ALL = list(Fault)


def audit(reader, *args, is_swapped=False, **kwargs):
    tally = Tally()
    with numpy_calls.unobserved(), torch_calls.unobserved():
        tally.add(reader(*args, **kwargs), True, is_swapped)
    return tally.budget_used(True), tally.faults_passed


def accepts(function, *args, **kwargs):
    with contextlib.suppress(AssertionError):
        return function(*args, **kwargs) is not False
    return False


def spoilt(output, fault):
    if fault is Fault.SCALE:
        return output * 1.05
    wrong = output.copy()
    if fault is Fault.ZEROS or not wrong.ndim:
        wrong[...] = 0
    else:
        wrong[(-1,) * max(1, wrong.ndim - 1)] = 0
    return wrong


@pytest.mark.parametrize("is_swapped", [False, True])
@pytest.mark.parametrize(
    ("function", "readers"),
    [
        (torch.allclose, torch_calls),
        (torch.testing.assert_close, torch_calls),
        (np.allclose, numpy_calls),
        (np.testing.assert_allclose, numpy_calls),
        (np.testing.assert_almost_equal, numpy_calls),
        (np.testing.assert_array_almost_equal, numpy_calls),
    ],
    ids=lambda one: one.__name__,
)
def test_a_fault_is_listed_exactly_if_the_library_would_pass_it(function, readers, is_swapped):
    random, seen = np.random.default_rng(0), set()
    convert = torch.as_tensor if readers is torch_calls else np.asarray
    order = -1 if is_swapped else 1
    for number in range(150):
        shape = SHAPES[number % len(SHAPES)]
        right = random.normal(size=shape) * 10 ** random.uniform(-3, 0, size=shape)
        right = np.asarray(right * (1 + 1j) if number % 3 == 0 else right)
        output = np.asarray(right * (1 + 1e-9))
        limits = {"rtol": 10 ** random.uniform(-3, 0.3), "atol": 10 ** random.uniform(-4, 0)}
        if "almost" in function.__name__:
            limits = {"decimal": int(random.integers(0, 5))}

        def arguments(one, right=right):
            return [convert(one), convert(right)][::order]

        passed = [
            one for one in ALL if accepts(function, *arguments(spoilt(output, one)), **limits)
        ]
        reader = getattr(readers, function.__name__)
        assert audit(reader, *arguments(output), is_swapped=is_swapped, **limits)[1] == passed
        seen.add(len(passed))
    assert seen == {0, 1, 2, 3}


@pytest.mark.parametrize(
    ("dtype", "step", "allowed"),
    [
        (torch.float16, 2**-10, 1e-3 + 1e-5),
        (torch.bfloat16, 2**-7, 1.6e-2 + 1e-5),
        (torch.float32, 2**-20, 1.3e-6 + 1e-5),
        (torch.complex64, 2**-20, 1.3e-6 + 1e-5),
        (torch.float64, 2**-30, 2e-7),
    ],
    ids=str,
)
def test_default_tolerances_go_by_dtype(dtype, step, allowed):
    right = torch.ones(3, dtype=dtype)
    assert audit(torch_calls.assert_close, right + step, right) == (
        pytest.approx(step / allowed),
        [],
    )


def test_each_leaf_of_a_nest_is_a_comparison():
    small, large = torch.full((2,), 0.01), torch.ones(2)
    limits = {"rtol": 0, "atol": 0.04}
    loose = {"a": [small, None], "b": 0.01}, {"b": 0.02, "a": (small, None)}
    assert audit(torch_calls.assert_close, *loose, **limits) == (pytest.approx(0.25), ALL)
    assert audit(torch_calls.assert_close, (small, large), (small, large), **limits) == (0, [])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "convert",
    [
        torch.Tensor.to_sparse,
        torch.Tensor.to_sparse_csr,
        torch.Tensor.to_sparse_csc,
        lambda x: x.to_sparse_bsr((1, 2)),
        lambda x: x.t().contiguous().t(),
        lambda x: (x * 1j).conj(),
        lambda x: torch.quantize_per_tensor(x, 0.125, 0, torch.qint8),
        torch.nn.Parameter,
        torch.Tensor.numpy,
    ],
)
def test_other_forms_of_a_tensor(convert):
    output, right = (convert(torch.tensor([[8, 0], [0, last]])) for last in (0.25, 0.125))
    found = audit(torch_calls.assert_close, output, right, rtol=0, atol=0.25)
    assert found == (0.5, [Fault.LAST_ROW])


def test_a_sparse_tensor_is_not_made_dense():
    huge = torch.sparse_coo_tensor([[0], [0]], [0.5], (10**6, 10**6), check_invariants=True)
    assert audit(torch_calls.assert_close, huge, huge, rtol=0, atol=1)[1] == ALL[:2]


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.int8, torch.uint16, torch.bool])
def test_an_exact_comparison_is_strict(dtype):
    values = torch.tensor([1, 2, 3]).to(dtype)
    assert audit(torch_calls.assert_close, values, values) == (0, [])


def test_a_fault_that_changes_nothing_says_nothing():
    zeros, padded = np.zeros((2, 2)), np.array([[1.0, 1.0], [0.0, 0.0]])
    assert audit(numpy_calls.allclose, zeros + 0.5, zeros, atol=1) == (0.5, [])
    assert audit(numpy_calls.allclose, padded, padded) == (0, [])
    assert audit(numpy_calls.allclose, zeros[:0], zeros[:0], atol=1) == (None, [])


def test_an_output_that_is_all_zeros_is_found_out():
    assert audit(numpy_calls.allclose, np.zeros(2), np.full(2, 0.5), 0, 1) == (0.5, ALL)


@pytest.mark.parametrize("special", [np.nan, -np.inf])
def test_values_that_are_not_finite_notice_zeros_but_no_scale(special):
    right = np.array([special, 1.0])
    found = audit(numpy_calls.assert_allclose, right + 0.5, right, 0, 2)
    assert found == (0.25, [Fault.SCALE, Fault.LAST_ROW])


def test_arguments_and_tolerances_are_broadcast():
    found = audit(numpy_calls.allclose, [[1.5, 1], [1, 1]], 1, rtol=0, atol=[[0.625], [2]])
    assert found == (0.8, [Fault.SCALE, Fault.LAST_ROW])
    found = audit(torch_calls.allclose, torch.full((3, 2), 1.5), torch.ones(2), 0, 2)
    assert found == (0.25, ALL)


@pytest.mark.parametrize("shape", [(4_000_000,), (2, 2_000_000), (2, 2000, 1000)], ids=str)
def test_a_large_array_is_read_whole_in_little_memory(shape):
    right = np.ones(shape[::-1], np.float32).T
    output = right.copy()
    output[(-1,) * len(shape)] = 2
    tracemalloc.start()
    found = audit(numpy_calls.allclose, output, right, 0, 4)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == (0.25, ALL)
    assert peak < right.nbytes * 0.75

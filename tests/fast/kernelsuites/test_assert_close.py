"""The one-line check: what it lets through, and what it says of the rest."""

import pytest
import torch

from kernelgrid.model.facts import begin_notebook, notebook
from kernelrefs.budget import TooLoose
from kernelsuites import assert_close


@pytest.fixture
def x():
    begin_notebook()
    return torch.randn(200, 4, 130, generator=torch.Generator().manual_seed(0)).bfloat16()


def test_a_kernel_may_round_less_than_pytorch_but_not_much_more(x):
    def op(x):
        return x.tanh() * 3

    assert 0 < assert_close(op(x.float()).bfloat16(), op, x) < assert_close(op(x), op, x) <= 1
    assert float(notebook().facts.properties["budget_used"]) == pytest.approx(0.4, abs=0.1)
    with pytest.raises(AssertionError, match="times the error budget"):
        assert_close(op(x.float().to(torch.float8_e4m3fn).bfloat16()), op, x)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("y[128:] = 0", "axis-0 slices 128 to 199 are zero"),
        ("y[..., 128:] += 1", "only the last partial tile (columns 128 to 129)"),
        ("y *= 0.84", "everything is scaled by 0.84"),
        ("y *= 1.02", "everything is scaled by 1.020"),
        ("y += 0.25", "everything is off by 0.25"),
        ("y += torch.arange(4)[:, None]", "each row is off by a constant"),
        ("y[:, 3] += y[:, 2]", "row 3 only"),
        ("y[:] = 0", "everything is zero"),
        ("y[1, 2, :5] = torch.nan", "5 elements are NaN"),
        ("y[1, 2, 3] = -torch.inf", "1 elements are infinite"),
        ("y[7, 1, 9] = 50", "at axis-0 slice 7, row 1, column 9: got 50, expected "),
    ],
)
def test_a_failure_explains_itself(x, fault, words):
    y = x.float().neg()
    exec(fault, {"y": y, "torch": torch})
    with pytest.raises(AssertionError) as error:
        assert_close(y.bfloat16(), torch.neg, x)
    assert words in str(error.value)


def test_the_error_map_shows_where(x):
    y = x.neg()
    y[150:, :, 65:] = 9
    with pytest.raises(AssertionError):
        assert_close(y, torch.neg, x)
    rows = notebook().facts.properties["error_map"].split("/")
    assert rows[:12] == ["0" * 32] * 12
    assert all(row[:16] == "0" * 16 and min(row[16:]) > "1" for row in rows[12:])
    assert len(rows) == 16


@pytest.mark.parametrize(
    ("output", "words"),
    [
        (lambda x: x[:1], r"shape \(1, 4, 130\), not \(200, 4, 130\)"),
        (lambda x: x.float(), "dtype torch.float32, not torch.bfloat16"),
        (lambda x: None, "not a tensor"),
        (lambda x: (x, x), "got 2 outputs"),
    ],
)
def test_the_form_of_an_output(x, output, words):
    with pytest.raises(AssertionError, match=words):
        assert_close(output(x), torch.clone, x)


def test_nan_and_inf_must_match_exactly():
    x = torch.tensor([1, torch.nan, torch.inf, 60000]).half()
    assert_close(x * 2, torch.mul, x, 2)
    for wrong in ([2, 0, torch.inf, torch.inf], [2, torch.nan, -torch.inf, torch.inf]):
        with pytest.raises(AssertionError, match="NaN or Inf"):
            assert_close(torch.tensor(wrong).half(), torch.mul, x, 2)


@pytest.mark.parametrize(
    ("op", "dtype"), [(lambda x: x + 4096 - 4096, torch.bfloat16), (lambda x: x * 1e-6, torch.half)]
)
def test_a_comparison_that_zeros_would_pass_is_refused(x, op, dtype):
    with pytest.raises(TooLoose, match="all zeros would pass"):
        assert_close(op(x.to(dtype)), op, x.to(dtype))


def test_a_zero_reference_takes_its_scale_from_the_inputs(x):
    x = x.float()
    assert_close(x * 1e-7, torch.sub, x, x)
    with pytest.raises(AssertionError):
        assert_close(x * 1e-3, torch.sub, x, x)


def test_a_reference_that_is_not_float64_is_refused(x):
    with pytest.raises(TypeError, match="float64"):
        assert_close(x.float(), torch.Tensor.float, x)


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (0, 3)])
def test_scalars_and_empty_tensors(shape):
    x = torch.ones(shape)
    assert assert_close(-x, torch.neg, x) == 0
    if not shape:
        with pytest.raises(AssertionError, match="got 1, expected -1"):
            assert_close(x, torch.neg, x)

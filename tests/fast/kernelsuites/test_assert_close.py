"""The one-line check: what it lets through, and what it says of the rest."""

import dataclasses

import ml_dtypes
import numpy as np
import pytest
import torch

from kernelgrid.model.facts import begin_notebook, notebook
from kernelrefs.budget import TooLoose
from kernelsuites import assert_close, precision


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
        ("y[1, 2, 3] = -torch.inf", "1 element is infinite"),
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


@pytest.mark.parametrize(
    ("op", "words"),
    [
        (lambda x: x.nothing, "raised AttributeError"),
        (torch.fft.fft, "The CPU lacks that op in that dtype"),
        (lambda x: x.view(torch.int16), "another shape in float64"),
        (lambda x: torch.from_numpy(np.ones(x.shape, "float32")), "made elsewhere"),
        (lambda x: None, "returned no tensor"),
        (torch.ones(3), "must be the reference itself"),
    ],
)
def test_a_refusal_names_its_cause(x, op, words):
    with pytest.raises(TypeError, match=words):
        assert_close(x, op, x)


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        *((dtype, torch.finfo(dtype).min) for dtype in (torch.half, torch.bfloat16, torch.float32)),
        *((dtype, -1e9) for dtype in (torch.bfloat16, torch.float32)),
        (torch.float64, -1e30),
    ],
    ids=str,
)
@pytest.mark.parametrize(
    "op",
    [
        lambda x, mask: (x + mask).softmax(-1),
        lambda x, mask: (x + mask).softmax(-1) * 0,
        lambda x, mask: (3 * x).where(mask == 0, mask),
    ],
    ids=["in-an-input", "beside-a-zero-reference", "in-the-output"],
)
def test_a_masks_huge_numbers_excuse_no_error(x, op, dtype, value):
    x = x[:, 0].to(dtype)
    mask = torch.full_like(x, value).triu(1)
    assert assert_close(op(x, mask), op, x, mask) <= 1
    with pytest.raises(AssertionError, match="times the error budget"):
        assert_close(op(x, mask) + 0.5, op, x, mask)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_a_mask_may_be_the_limit_of_whatever_dtype_the_reference_gets(x, dtype):
    def masked(x):
        return x.masked_fill(x < 0, torch.finfo(x.dtype).min)

    x = x.to(dtype)
    assert assert_close(masked(x), masked, x) <= 1
    for wrong in (masked(x) + 0.1, masked(-x), x):
        with pytest.raises(AssertionError, match=r"\d times the error budget"):
            assert_close(wrong, masked, x)


def test_a_small_result_of_large_inputs_is_not_taken_for_zero(x):
    x = 1e8 * (2 + x.float().tanh())
    assert assert_close(x.rsqrt().square(), torch.reciprocal, x) <= 1
    with pytest.raises(AssertionError, match="everything is scaled by 2"):
        assert_close(2 / x, torch.reciprocal, x)


def test_numbers_whose_squares_overflow_float64_are_not_passed(x):
    x = 1e200 * x.double()
    with pytest.raises(TooLoose):
        assert_close(x.clone(), torch.neg, x)


def test_a_references_own_casts_and_tensors_are_widened_and_left_as_they_were(x):
    norm = torch.nn.BatchNorm1d(4).bfloat16()
    table = torch.linspace(1, 2, 130)

    def op(x):
        return (norm.weight[:, None] * x.to(torch.float32) * table).type(torch.bfloat16)

    assert assert_close(op(x), op, x) > 0.1  # so the float64 run did not round
    assert_close(torch.nn.functional.batch_norm(x, None, None, training=True), norm, x)
    assert norm.num_batches_tracked == 0
    assert torch.get_default_dtype() == torch.float32


def test_another_default_device_does_not_reach_the_reference(x):
    y = x * 2
    with torch.device("meta"):
        assert_close(y, lambda x: x * torch.full((130,), 2), x)


def test_arrays_of_bfloat16_and_arrays_that_the_reference_converts_itself(x):
    array = x.float().numpy().astype(ml_dtypes.bfloat16)
    assert assert_close(-array, torch.neg, array) == 0
    with pytest.raises(AssertionError, match="scaled by -1"):
        assert_close(array, torch.neg, array)
    signs = np.ones(130, "int8")
    assert_close(x.clone(), lambda x, signs: x * torch.from_numpy(signs), x, signs)


def test_numbers_and_dataclasses(x):
    @dataclasses.dataclass(frozen=True)
    class Parts:
        total: object
        count: int

    def op(parts):
        return Parts(parts.total.sum(), parts.count + 1)

    x = x.float().abs()
    assert_close(Parts(float(x.sum()), 2), op, Parts(x, 1))
    with pytest.raises(AssertionError, match="output 'count'"):
        assert_close(Parts(float(x.sum()), 3), op, Parts(x, 1))


def test_a_kernel_that_works_in_place_is_told_of_its_slip(x):
    with pytest.raises(AssertionError, match="call the kernel on a copy"):
        assert_close(x.mul_(2), torch.mul, x, 2)
    with pytest.warns(UserWarning, match="call the kernel on a copy"):
        assert_close(x.zero_(), torch.relu, x)


def test_a_precision_holds_within_its_block(x):
    def op(x):
        return x.float().exp()

    with precision("bfloat16"):
        assert_close(x.exp().float(), op, x)
        assert notebook().facts.properties["precision"] == "0.00391"
    with pytest.raises(AssertionError, match="declare that as its precision"):
        assert_close(x.exp().float(), op, x)


def test_a_poor_baseline_passes_only_a_kernel_that_is_better(x):
    def op(x):
        return x + 64 - 64

    assert_close(x.clone(), op, x)
    with pytest.raises(TooLoose, match="the baseline is poor"):
        assert_close(op(x), op, x)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_scalar_does_not_fail_at_random(dtype):
    for seed in range(60):
        a, b = torch.randn(2, 4096, generator=torch.Generator().manual_seed(seed)).to(dtype)
        one_by_one = torch.tensor((a * b).float().numpy().cumsum()[-1]).to(dtype)
        assert_close(one_by_one, torch.dot, a, b)


def test_indices_may_differ_only_within_a_tie():
    x = torch.tensor([[1.0, 5, 5, 5, 0], [4, 3, 2, 1, 0]])

    def check(indices, **options):
        assert_close(torch.tensor(indices).int(), lambda x: x.topk(2, **options).indices, x)

    check([[3, 1], [0, 1]])
    check([[3, 1], [1, 0]], sorted=False)
    for indices, words in (
        ([[3, 1], [1, 0]], "do not tie"),
        ([[3, 3], [0, 1]], "an index twice"),
        ([[3, 5], [0, 1]], "out of range"),
    ):
        with pytest.raises(AssertionError, match=words):
            check(indices)


def test_a_quantised_value_may_be_one_step_off_only_at_a_boundary():
    x = torch.tensor([0.5, 1.5, 2.2, 100.0])

    def check(steps):
        assert_close(torch.tensor(steps, dtype=torch.int8), lambda x: x.round().to(torch.int8), x)

    check([1, 1, 2, 100])
    for wrong in ([0, 2, 3, 100], [2, 2, 2, 100], [0, 3, 2, 100]):
        with pytest.raises(AssertionError, match="no tie or rounding explains"):
            check(wrong)


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (0, 3)])
def test_scalars_and_empty_tensors(shape):
    x = torch.ones(shape)
    assert assert_close(-x, torch.neg, x) == 0
    if not shape:
        with pytest.raises(AssertionError, match="got 1, expected -1"):
            assert_close(x, torch.neg, x)

"""What the suites of quantisation and the paged cache say of wrong kernels."""

import pytest
import torch

from kernelsuites import paged, quant
from kernelsuites.backends import pytorch_serving as right
from kernelsuites.engine.calls import Kernel
from kernelsuites.engine.suite_checks import CHECKS
from kernelsuites.engine.trial import Trial

FN, FNUZ = torch.float8_e4m3fn, torch.float8_e4m3fnuz


def complaint(op, name, function):
    (case,) = (case for case in (*op.cases, *op.further_cases) if case.name == name)
    try:
        CHECKS[case.check](Trial(op, case, torch.bfloat16), Kernel(function))
    except AssertionError as error:
        return str(error)
    return ""


def multiplies(x, scale, dtype):
    return right.quantize_static(x, 1 / scale, dtype=dtype)


def truncates(x, scale, dtype):
    return (x / scale).to(dtype)


def symmetric(x, scale, dtype):
    return right.quantize_static(x, scale, dtype=dtype).clamp(min=-127)


def takes_240(x, dtype, **options):
    _, scale = right.quantize_dynamic(x, dtype=FNUZ, **options)
    return right.quantize_static(x, scale, dtype=dtype), scale


def inverts(x, **options):
    codes, scale = right.quantize_dynamic(x, **options)
    return codes, 1 / scale


def reads_fn(a, b, *scales, **options):
    return right.scaled_matmul(a.view(FN), b.view(FN), *scales, **options)


def divides(*tensors, scale, k_scale, v_scale):
    return right.paged_attention(*tensors, scale=scale, k_scale=1 / k_scale, v_scale=1 / v_scale)


@pytest.mark.parametrize(
    ("op", "case", "function", "convention"),
    [
        (quant.QUANTIZE_STATIC, "e4m3fn-token", multiplies, "reciprocals"),
        (quant.QUANTIZE_STATIC, "int8-token", truncates, "towards zero"),
        (quant.QUANTIZE_STATIC, "int8-saturating", symmetric, "-127"),
        (quant.QUANTIZE_DYNAMIC, "e4m3fn-token", takes_240, "240, which is e4m3fnuz's"),
        (quant.QUANTIZE_DYNAMIC, "int8-group-128", inverts, "reciprocals"),
        (quant.SCALED_MATMUL, "e4m3fnuz-row-small-codes", reads_fn, "the other fp8 format"),
        (paged.PAGED_ATTENTION, "e4m3fn-grouped", divides, "reciprocals"),
    ],
)
def test_another_convention_is_named(op, case, function, convention):
    first_line = complaint(op, case, function).splitlines()[0]
    assert first_line.startswith("this would be right with")
    assert convention in first_line


def test_a_plain_bug_is_given_no_convention():
    def halves(x, scale, dtype):
        return right.quantize_static(x, 2 * scale, dtype=dtype)

    said = complaint(quant.QUANTIZE_STATIC, "int8-token", halves)
    assert said.startswith("output: differs where no tie or rounding explains it")


@pytest.mark.parametrize(
    ("value", "is_right"), [(0, True), (1, True), (torch.inf, False), (torch.nan, False)]
)
def test_zeros_may_have_any_finite_scale(value, is_right):
    def quantize(x, **options):
        codes, scale = right.quantize_dynamic(x, **options)
        return codes, scale.where(x.any(1, keepdim=True), value)

    said = complaint(quant.QUANTIZE_DYNAMIC, "int8-token-zeros", quantize)
    assert said == "" if is_right else said.startswith("scale: NaN or Inf")


@pytest.mark.parametrize("case", ["negative-slots", "layouts", "state", "memory-both-ends"])
def test_one_changed_bit_of_a_cache_is_found(case):
    def write(k, v, slots, **caches):
        right.write_kv_cache(k, v, slots, **caches)
        unused = min(set(range(16)) - set(slots.tolist()))
        caches["v_cache"].view(torch.int16)[0, unused, 1, 5] ^= 1

    assert complaint(paged.WRITE_KV_CACHE, case, right.write_kv_cache) == ""
    said = complaint(paged.WRITE_KV_CACHE, case, write)
    assert "v_cache: is not an exact copy" in said
    assert "\n1 of " in said


def test_a_cache_write_must_be_in_place_and_leave_its_other_inputs():
    def clears_k(k, *tensors, **caches):
        right.write_kv_cache(k, *tensors, **caches)
        k.zero_()

    op = paged.WRITE_KV_CACHE
    assert "k_cache: is not an exact copy" in complaint(op, "scattered", op.reference)
    assert "modified its input tensor number 1" in complaint(op, "scattered", clears_k)

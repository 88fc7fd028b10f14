"""The budget works in blocks, skips masks and stops early. None of that changes a verdict."""

import itertools
import math

import pytest
import torch

from kernelrefs import budget, discrete
from kernelrefs.budget import Budget, Roundoff, unit_roundoff

HALF = torch.finfo(torch.float16)
TINY = HALF.smallest_normal


def measure(exact, output):
    roundoff = Roundoff(unit_roundoff(output.dtype), input_scale=1)
    return Budget(exact, exact.to(output.dtype), roundoff, is_sound=True).measure(output)


def normal(seed):
    return torch.randn(12, 64, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("row", [0, 5, 11])
@pytest.mark.parametrize(
    ("expected", "got", "is_right"),
    [
        (1, 1, True),
        (1, 1.1, False),
        (1, math.nan, False),
        (1, math.inf, False),
        (math.nan, math.nan, True),
        (math.nan, 1, False),
        (math.inf, math.inf, True),
        (math.inf, -math.inf, False),
        (2 * HALF.max, math.inf, True),
        (2 * HALF.max, HALF.max, False),
        (TINY / 2, 0, True),
        (TINY / 2, 1, False),
    ],
)
def test_one_element_decides_alike_in_any_block(monkeypatch, row, expected, got, is_right):
    exact = normal(0)
    output = exact.half()
    exact[row, 7], output[row, 7] = expected, got
    whole = measure(exact, output)
    monkeypatch.setattr(budget, "_BLOCK_ELEMENTS", 5 * 64)
    cut = measure(exact, output)
    assert cut.shares == pytest.approx(whole.shares)
    assert torch.equal(cut.elements, whole.elements)
    assert cut.worst == cut.elements.max()
    assert (cut.used <= 1) == is_right
    assert (cut.elements > 1).nonzero().tolist() == ([] if is_right else [[row, 7]])


def test_a_row_of_subnormals_may_be_flushed_in_any_block(monkeypatch):
    monkeypatch.setattr(budget, "_BLOCK_ELEMENTS", 64)
    exact = normal(0) * 8 * TINY
    exact[-1] = TINY / 2
    output = exact.half()
    output[-1] = 0
    assert measure(exact, output).used <= 1
    output[-1] = TINY
    assert measure(exact, output).used > 1


def test_measuring_leaves_the_reference_and_a_float64_output_as_they_were():
    exact, output = normal(0), normal(1)
    assert measure(exact, output).elements.max() > 1
    assert torch.equal(exact, normal(0))
    assert torch.equal(output, normal(1))


def codes(*tipped, by=1):
    x = torch.zeros(100, dtype=torch.int8)
    x[list(tipped)] = by
    return x


@pytest.mark.parametrize(
    ("output", "words"),
    [
        (codes(0, 1, 2, 3), ""),
        (codes(*range(15)), ""),
        (codes(*range(20)), "too often (rounding explains up to 16 elements)"),
        (codes(0, 50), "no tie or rounding explains it"),
        (codes(0, by=-1), "no tie or rounding explains it"),
        (codes(0, by=2), "no tie or rounding explains it"),
    ],
)
def test_codes_get_one_verdict_in_whatever_order_the_runs_are_read(output, words):
    rounded, shaken = [codes(), codes(0), codes(1, 2, 3)], [codes(), codes(*range(4, 20), by=2)]
    (complaint,) = {
        discrete.complain_of_steps(output, codes(), iter(first), iter(second))
        for first in itertools.permutations(rounded)
        for second in itertools.permutations(shaken)
    }
    assert words in complaint
    assert bool(complaint) == bool(words)

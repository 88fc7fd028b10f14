"""A false `tl.assume` is named, and can be excused."""

import pytest
import torch
import triton
import triton.language as tl

from kernelgrid.model.facts import notebook

EXCUSED = "KERNELGRID_TRITON_EXCUSE_ASSUME"


@triton.jit
def numbers(out, least):
    tl.assume(tl.program_id(0) >= least)
    tl.store(out + tl.program_id(0), tl.program_id(0) + 1)


def test_a_false_assumption_names_its_line_and_program(monkeypatch):
    monkeypatch.setenv(EXCUSED, "another_kernel")
    out = torch.zeros(2)
    numbers[(2,)](out, 0)
    assert "false_assumption" not in notebook().facts.properties
    said = r"numbers \(test_assumptions.py, line 15\) .* false in program \(0, 0, 0\)"
    with pytest.raises(AssertionError, match=said):
        numbers[(2,)](out, 1)


def test_an_excused_one_is_recorded_and_the_kernel_goes_on(monkeypatch):
    monkeypatch.setenv(EXCUSED, "another_kernel, num*")
    out = torch.zeros(2)
    numbers[(2,)](out, 1)
    assert out.tolist() == [1, 2]
    assert notebook().facts.properties["false_assumption"].startswith("numbers (")

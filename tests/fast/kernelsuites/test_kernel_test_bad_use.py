"""What kernel_test refuses."""

import re

import pytest
import torch

from kernelsuites import kernel_test
from support.kernel_tests import MATRIX, double


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"grad": ["y"]}, "grad names 'y', which is not an input. Choose from: x."),
        ({"inplace": ["out"]}, "Choose from: x, grad_output."),
        ({"dtypes": ["fp16"]}, "'fp16' is not a floating-point dtype"),
        ({"dtypes": []}, "dtypes is empty"),
        ({"layouts": ["pitched"]}, "there is no layout 'pitched'"),
        ({"layouts": {"x": ["pitched"]}}, "there is no layout 'pitched'"),
        ({"layouts": {"y": ["pitch"]}}, "layouts names 'y', which is not an input"),
        ({"precision": "tf19"}, "'tf19' is not a precision"),
        ({"examples": -1}, "examples is -1"),
        ({"cases": [(3, 4)]}, "Name its sizes"),
        ({"cases": [{"_values": "huge"}]}, "Choose from: normal"),
        ({"inputs": {"x": "rows 2*width"}}, "neither a name nor a number"),
        ({"inputs": {"input": "n"}}, "the kernel cannot take the inputs input as keywords"),
        ({"inputs": [torch.ones(3)]}, "inputs must be a function"),
        ({"reference": torch.ones(3)}, "reference is a Tensor"),
    ],
)
def test_bad_use_that_shows_in_the_call(options, words):
    with pytest.raises(ValueError, match=re.escape(words)):
        kernel_test(**{"kernel": double, "reference": double, "inputs": MATRIX} | options)


def vector(draw):
    return {"x": draw.tensor(draw.size("n", multiple_of=2))}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"grad": ["y"]}, "grad names 'y'"),
        ({"grad": "x", "inputs": lambda d: {"x": d.integers(3, high=9)}}, "not a floating-point"),
        ({"grad": "x", "reference": lambda x: 2 * x.detach()}, "no output of the reference has"),
        ({"reference": lambda x: x[5]}, "the reference raised IndexError"),
        ({"reference": lambda x: None}, "the reference returned no tensor"),
        ({"inputs": lambda d: {"x": d.size("n", min=9, max=15, multiple_of=8)}}, "admits no size"),
        ({"inputs": lambda d: {"x": d.choice("c", [])}}, "one value or more"),
        ({"inputs": lambda d: {"x": d.integers(3, high=0)}}, "has no value"),
        ({"inputs": lambda d: {"x": d.tensor(d.size("n") / 2)}}, "Give a whole number"),
        ({"inputs": lambda d: (d.tensor(3),)}, "It must return a dict"),
        ({"inputs": lambda d: 1 / 0}, "`inputs` raised ZeroDivisionError"),
        ({"cases": [{"m": 2}]}, "names 'm', which `inputs` does not draw. It draws: n."),
        ({"cases": [{"n": 3}]}, "multiple_of=2 do not admit"),
        ({"device": "abacus"}, "cannot put a tensor on 'abacus'"),
    ],
)
def test_bad_use_that_shows_once_it_runs(try_id, options, words):
    test = kernel_test(**{"kernel": double, "reference": double, "inputs": vector} | options)
    with pytest.raises(ValueError, match=re.escape(words)):
        try_id(test, "memory-float32")

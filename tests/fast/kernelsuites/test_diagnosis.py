"""A failure blames an ignored input only where the output could have shown a change."""

import math

import pytest
import torch

from kernelsuites import kernel_test


@pytest.mark.parametrize(("fill", "is_blamed"), [(7.0, True), (math.nan, False), (math.inf, False)])
def test_an_output_that_never_changes(try_id, fill, is_blamed):
    def kernel(x):
        return torch.full_like(x, fill)

    test = kernel_test(kernel, lambda x: x * 2, {"x": "width"}, dtypes=["float32"])
    message = try_id(test, "values-float32")
    assert "To keep the smallest case" in message
    assert ("The kernel ignores that input" in message) == is_blamed

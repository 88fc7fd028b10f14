"""The layouts in which kernel_test hands over its inputs."""

import ast
import re

import torch
from benchmarks.audit.own_kernels.pointers import load, offsets, store, stored

from kernelsuites import kernel_test
from support.kernel_tests import MATRIX, double, seen_by_the_kernel


def test_each_layout_reaches_the_kernel(try_id):
    seen = seen_by_the_kernel(try_id, {"x": "3 4 5"}, "layouts-float32", examples=0)
    assert {(x.stride(), x.storage_offset()) for x in seen} == {
        ((40, 10, 1), 5),
        ((20, 5, 1), 1),
        ((25, 5, 1), 0),
        ((1, 3, 12), 0),
        ((5, 15, 1), 0),
        ((72, 18, 2), 8),
        ((0, 5, 1), 0),
        ((1 << 30, 5, 1), 0),
        ((4 * 195225792, 195225792, 1), 0),
    }
    limited = seen_by_the_kernel(try_id, {"x": "3 4 5"}, "layouts-float32", layouts=["offset"])
    assert {x.storage_offset() for x in limited} == {1}


def test_the_layouts_of_one_input_can_be_limited_as_the_failure_says(try_id):
    def add(x, y):
        strides_of_x.add(x.stride())
        return x + y + (not y.is_contiguous())

    strides_of_x = set()
    parts = (add, lambda x, y: x + y, {"x": "3 4", "y": "3 4"})
    message = try_id(kernel_test(*parts), "layouts-float32")
    layouts = ast.literal_eval(re.search(r"layouts=(.*)\.", message)[1])
    assert layouts == {"y": ["contiguous"]}
    strides_of_x.clear()
    assert try_id(kernel_test(*parts, layouts=layouts), "layouts-float32") == "passed"
    assert {(8, 1), (1, 3)} <= strides_of_x


def test_the_layouts_of_upstream_gradients_can_be_limited(try_id):
    def kernel(x):
        y = 2 * x
        y.register_hook(lambda gradient: gradient + (not gradient.is_contiguous()))
        return y

    name = "gradients-float32"
    assert "grad_output in the layout" in try_id(
        kernel_test(kernel, double, MATRIX, grad="x"), name
    )
    limited = kernel_test(kernel, double, MATRIX, grad="x", layouts={"grad_output": "contiguous"})
    assert try_id(limited, name) == "passed"


def test_int32_offsets_are_seen_behind_a_wrapper_that_merges_axes(try_id):
    def kernel(x):
        rows = x.reshape(-1, x.shape[-1])  # a copy, unless the rows are evenly spaced
        return stored(2 * load(rows, offsets(rows).int().long()), x.dtype).view(x.shape)

    def inputs(draw):
        return {"x": draw.tensor(draw.size("batch", min=2), draw.size("tokens", min=2), 8)}

    assert "x in the layout 'huge-pitch'" in try_id(
        kernel_test(kernel, double, inputs), "layouts-float32"
    )


def test_the_strides_that_inputs_chose_are_kept(try_id):
    seen = seen_by_the_kernel(try_id, lambda draw: {"x": draw.tensor(4, 6).T}, examples=0)
    assert {(x.stride(), x.storage_offset(), x.data_ptr() % 64) for x in seen} == {((1, 6), 0, 0)}


def test_one_inputs_strides_used_for_another(try_id):
    def add(x, y):
        reach = offsets(y, x.stride()).clamp(max=int(offsets(y).max()))
        return stored(load(x) + load(y, reach), x.dtype)

    test = kernel_test(add, lambda x, y: x + y, {"x": "m n", "y": "m n"})
    assert "in the layout" in try_id(test, "layouts-float32")


def test_a_write_between_the_rows_of_a_view(try_id):
    def clear(x):
        store(
            x, torch.zeros(len(x), x.stride(0)), torch.arange(len(x) * x.stride(0)).view(len(x), -1)
        )

    test = kernel_test(
        clear, lambda x: x.zero_() is None or None, MATRIX, inplace="x", layouts="pitch"
    )
    assert try_id(test, "values-float32") == "passed"
    assert "the kernel wrote" in try_id(test, "layouts-float32")

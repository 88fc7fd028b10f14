"""What kernel_test tries, what it says, and what it refuses."""

import ast
import re

import pytest
import torch
from benchmarks.audit.own_kernels.pointers import load, offsets, store, stored

from kernelgrid import Unsupported
from kernelsuites import kernel_test

MATRIX = {"x": "rows width"}


def double(x):
    return 2 * x


def ids(test):
    return [one.id for one in test.pytestmark[0].args[1]]


def facts(request):
    return dict(request.node.user_properties)


def seen_by_the_kernel(try_id, inputs, name="values-float32", **options):
    seen = []

    def kernel(x, **others):
        seen.append(x.detach())
        return 2 * x

    assert (
        try_id(kernel_test(kernel, lambda x, **others: 2 * x, inputs, **options), name) == "passed"
    )
    return seen


def test_there_is_an_id_for_each_kind_of_check_and_dtype():
    assert ids(kernel_test(double, double, MATRIX))[:4] == [
        *("values-float32", "values-float16", "values-bfloat16", "layouts-float32")
    ]
    options = {"grad": "x", "dtypes": [torch.half], "timed": [{"rows": 8, "width": 64}]}
    assert ids(kernel_test(double, double, MATRIX, layouts=["contiguous"], **options)) == [
        *("values-float16", "gradients-float16", "memory-float16", "state-float16"),
        "timing-rows=8-width=64-float16",
    ]


def test_the_ends_of_each_axis_and_all_kinds_of_values_are_always_tried(try_id):
    def inputs(draw):
        rows, width = (
            draw.size("rows", max=3000),
            draw.size("width", min=6, max=5000, multiple_of=4),
        )
        return {"x": draw.tensor(rows, width)}

    seen = seen_by_the_kernel(try_id, inputs, examples=0)
    rows, widths = ({x.shape[axis] for x in seen} for axis in (0, 1))
    assert {1, 2, 128, 129, 3000} <= rows
    assert (min(widths), max(widths), {width % 4 for width in widths}) == (8, 5000, {0})
    assert max(x.numel() for x in seen) <= 1 << 16
    means, deviations = ([float(f(x)) for x in seen] for f in (torch.mean, torch.std))
    assert min(means) < -100
    assert max(means) > 2
    assert min(deviations) < 0.01
    assert max(deviations) > 50


def test_each_choice_is_tried_with_the_axes_that_it_brings(try_id):
    def inputs(draw):
        is_wide = draw.choice("mode", ["narrow", "wide"]) == "wide"
        return {"x": draw.tensor(2, draw.size("width", max=999) if is_wide else 3)}

    assert {3, 1, 999} <= {x.shape[1] for x in seen_by_the_kernel(try_id, inputs, examples=0)}


def test_a_seed_gives_the_same_cases_and_another_gives_others(try_id, monkeypatch):
    def inputs(draw):
        x = draw.tensor(draw.size("n"))
        return {"x": x[torch.randperm(len(x))]}

    def run():
        return [x.tolist() for x in seen_by_the_kernel(try_id, inputs)]

    first = run()
    assert run() == first
    assert first[0] == pytest.approx([0.10296768])  # on every machine
    monkeypatch.setenv("KERNELGRID_SEED", "2026-12-26")
    assert run() != first
    monkeypatch.setenv("KERNELGRID_EXAMPLES", "90")
    assert len(run()) > len(first) + 60


def test_a_case_whose_reference_needs_too_much_memory_is_reported_and_not_run(try_id, request):
    def outer(x):
        return (x[:, None] * x).sum(-1)

    test = kernel_test(outer, outer, lambda d: {"x": d.tensor(d.size("n", max=10**6))}, examples=0)
    assert try_id(test, "values-float32") == "passed"
    assert "{'n': 1000000} needs a tensor of over" in facts(request)["not_checked"]


@pytest.mark.parametrize(
    ("is_wrong", "name", "words"),
    [
        (lambda x, act: x.shape[1] > 128, "values", "width 129 fails, 128 passes."),
        (lambda x, act: act is torch.cos, "values", "act '#1' fails, '#0' passes."),
        (lambda x, act: x.abs().max() > 30, "values", "It fails with large values"),
        (lambda x, act: x.stride(1) == 2, "layouts", "x in the layout 'strided'"),
    ],
)
def test_the_printed_case_fails_first_when_it_is_pasted(try_id, is_wrong, name, words):
    def inputs(draw):
        x = draw.tensor(draw.size("rows"), draw.size("width"))
        return {"x": x, "act": draw.choice("act", [torch.sin, torch.cos])}

    def kernel(x, act):
        verdicts.append(bool(is_wrong(x, act)))
        return act(x) + verdicts[-1]

    verdicts = []
    message = try_id(kernel_test(kernel, lambda x, act: act(x), inputs), f"{name}-float32")
    assert words in message
    assert not verdicts[0]
    cases = ast.literal_eval(re.search(r"cases=(.*)", message)[1])
    assert cases[0]["rows"] == 1

    verdicts.clear()
    test = kernel_test(kernel, lambda x, act: act(x), inputs, cases=cases)
    assert words in try_id(test, f"{name}-float32")
    assert verdicts[0]


def test_a_kept_case_may_be_larger_than_the_generated_ones(try_id):
    seen = seen_by_the_kernel(try_id, MATRIX, cases=[{"width": 70_000}], examples=0)
    assert seen[0].shape[1] == 70_000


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


def test_short_axes_get_different_sizes_in_the_typical_case(try_id):
    def inputs(draw):
        sizes = draw.size("batch", max=4), draw.size("heads", max=4), draw.size("tokens", max=8)
        return {"x": draw.tensor(*sizes)}

    seen = seen_by_the_kernel(try_id, inputs, cases=[{}], examples=0)
    assert seen[0].shape == (3, 2, 5)


def test_a_size_is_not_blamed_for_the_luck_of_a_draw(try_id):
    def inputs(draw):
        rows = draw.size("rows")
        return {"x": draw.tensor(rows), "skip": draw.integers(rows, high=2)}

    for rare in (0, 1):  # whichever the first row does not draw
        kernel = lambda x, skip, rare=rare: x + (skip == rare)  # noqa: E731
        message = try_id(kernel_test(kernel, lambda x, skip: x + 0, inputs), "values-float32")
        assert "cases=[{'rows': 1" in message
        assert "passes" not in message


def test_an_output_that_is_mostly_zeros_is_not_called_scaled(try_id):
    def kernel(x):
        return x.roll(1, -1) * (torch.arange(64) == 0)

    message = try_id(kernel_test(kernel, lambda x: x + 0, {"x": "1 64"}), "values-float32")
    assert "columns 1 to 63 are zero" in message
    assert "scaled" not in message


def test_the_strides_that_inputs_chose_are_kept(try_id):
    seen = seen_by_the_kernel(try_id, lambda draw: {"x": draw.tensor(4, 6).T}, examples=0)
    assert {(x.stride(), x.storage_offset(), x.data_ptr() % 64) for x in seen} == {((1, 6), 0, 0)}


def test_one_inputs_strides_used_for_another(try_id):
    def add(x, y):
        reach = offsets(y, x.stride()).clamp(max=int(offsets(y).max()))
        return stored(load(x) + load(y, reach), x.dtype)

    test = kernel_test(add, lambda x, y: x + y, {"x": "m n", "y": "m n"})
    assert "in the layout" in try_id(test, "layouts-float32")


def test_an_unmasked_copy_is_seen_though_it_writes_nan_over_nan(try_id):
    def copy(x):
        out, lanes = torch.empty_like(x), torch.arange(x.numel() + 1)
        store(out, load(x, lanes), lanes)
        return out

    test = kernel_test(copy, lambda x: x.clone(), {"x": "n"})
    assert "wrote 1 element past the end of a (1,) tensor" in try_id(test, "memory-float32")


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


def test_memory_is_guarded_inside_a_custom_op(try_id):
    @torch.library.custom_op("kernelgrid_tests::zeros", mutates_args=())
    def zeros(x: torch.Tensor) -> torch.Tensor:
        return torch.empty_like(x)

    test = kernel_test(lambda x: zeros(x), lambda x: 0 * x, MATRIX)
    assert "depends on what unset memory holds" in try_id(test, "memory-float32")


def test_a_compiled_kernel_runs_compiled(try_id):
    def miscompile(graph, examples):
        return lambda *args: [output + 1 for output in graph(*args)]

    test = kernel_test(torch.compile(double, backend=miscompile), double, {"x": "8 8"})
    assert "everything is off by 1" in try_id(test, "values-float32")


def test_what_the_reference_writes_in_place_is_compared(try_id):
    def reference(x, y):
        x.add_(y)

    def forgetful(x, y):
        x + y

    inputs = {"x": "n", "y": "n"}
    assert (
        try_id(kernel_test(reference, reference, inputs, inplace="x"), "state-float32") == "passed"
    )
    message = try_id(kernel_test(forgetful, reference, inputs, inplace="x"), "values-float32")
    assert message.startswith("x after the call: ")
    relu = kernel_test(lambda x: x.relu_(), lambda x: x.relu(), MATRIX, inplace="x", grad="x")
    assert try_id(relu, "gradients-float32") == "passed"


class Square(torch.autograd.Function):
    """Keeps its input on the class, where the next call replaces it; and overwrites `dy`."""

    @staticmethod
    def forward(ctx, x):
        Square.x = x.detach()
        return x * x

    @staticmethod
    def backward(ctx, dy):
        return dy.contiguous().mul_(2 * Square.x)


def test_an_upstream_gradient_may_be_overwritten_only_if_that_is_declared(try_id):
    parts = (lambda x: Square.apply(x), lambda x: x * x, MATRIX)
    message = try_id(kernel_test(*parts, grad="x"), "gradients-float32")
    assert "modified its input grad_output['output']" in message
    assert "add 'grad_output' to `inplace`" in message
    declared = kernel_test(*parts, grad="x", inplace="grad_output")
    assert try_id(declared, "gradients-float32") == "passed"
    assert try_id(declared, "state-float32").startswith("gradient of x: ")


def test_an_output_without_a_backward_pass(try_id):
    def kernel(x):
        return 2 * x, x.detach().sum(-1)

    test = kernel_test(kernel, lambda x: (2 * x, x.sum(-1)), MATRIX, grad="x")
    assert "output 1 has no backward pass" in try_id(test, "gradients-float32")
    assert try_id(kernel_test(kernel, kernel, MATRIX, grad="x"), "gradients-float32") == "passed"


def test_tf32_is_allowed_only_once_declared_and_only_in_float32(try_id, request):
    def matmul(a, b):
        a, b = ((x.view(torch.int32) & ~0x1FFF).view(torch.float32) for x in (a, b))
        return a @ b

    def reference(a, b):
        return a @ b

    inputs = {"a": "m k", "b": "k n"}
    assert "times the error budget" in try_id(
        kernel_test(matmul, reference, inputs), "values-float32"
    )
    assert (
        try_id(kernel_test(matmul, reference, inputs, precision="tf32"), "values-float32")
        == "passed"
    )
    assert facts(request)["precision"] == "0.000977"
    try_id(
        kernel_test(reference, reference, inputs, precision="tf32", examples=0), "memory-float16"
    )
    assert "precision" not in facts(request)


def test_only_a_right_kernel_on_real_hardware_is_timed(try_id, request, monkeypatch):
    name, timed = "timing-rows=300-float32", [{"rows": 300}]
    assert try_id(kernel_test(double, double, MATRIX, timed=timed), name) == "passed"
    assert float(facts(request)["microseconds"]) > 0
    assert float(facts(request)["microseconds_spread"]) >= 0

    wrong = kernel_test(lambda x: 2 * x[:260].repeat(2, 1)[: len(x)], double, MATRIX, timed=timed)
    assert "cases=[{'rows': 300" in try_id(wrong, name)
    assert "microseconds" not in facts(request)
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    assert try_id(wrong, name) == "skipped: a simulator is never timed"


def test_what_cannot_be_checked_is_not_passed(try_id, request):
    def narrow(x):
        if x.shape[1] > 64 or x.dtype != torch.float32:
            raise Unsupported("too wide")
        return 2 * x

    test = kernel_test(narrow, double, MATRIX)
    assert try_id(test, "values-float32") == "passed"
    assert "'width': 260}: too wide" in facts(request)["not_checked"]
    assert try_id(test, "values-float16").startswith("skipped: no case could be checked")

    def lossy(x):
        return 2 * x, x.tanh() + 4096 - 4096

    message = try_id(kernel_test(lossy, lossy, {"x": "8 40"}), "memory-bfloat16")
    assert message.startswith("skipped: no case could be judged for output 1: the baseline is poor")


def test_a_dead_device_is_not_shrunk_on(try_id, monkeypatch):
    def synchronize(device):
        if is_dead:
            raise RuntimeError("an illegal memory access was encountered")

    def kernel(x):
        nonlocal is_dead
        is_dead |= x.shape[1] == 260
        synchronize("cpu")
        return 2 * x

    is_dead = False
    monkeypatch.setattr(torch.cpu, "synchronize", synchronize)
    message = try_id(kernel_test(kernel, double, MATRIX), "values-float32")
    assert "was not shrunk" in message
    assert "'width': 260" in message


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

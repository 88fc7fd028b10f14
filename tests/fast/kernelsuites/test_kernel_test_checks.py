"""What kernel_test finds in a kernel, and what it records."""

import pytest
import torch
from benchmarks.audit.own_kernels.pointers import load, store

from kernelgrid import Unsupported
from kernelsuites import kernel_test
from support.kernel_tests import MATRIX, double, facts


def test_an_output_that_is_mostly_zeros_is_not_called_scaled(try_id):
    def kernel(x):
        return x.roll(1, -1) * (torch.arange(64) == 0)

    message = try_id(kernel_test(kernel, lambda x: x + 0, {"x": "1 64"}), "values-float32")
    assert "columns 1 to 63 are zero" in message
    assert "scaled" not in message


def test_an_unmasked_copy_is_seen_though_it_writes_nan_over_nan(try_id):
    def copy(x):
        out, lanes = torch.empty_like(x), torch.arange(x.numel() + 1)
        store(out, load(x, lanes), lanes)
        return out

    test = kernel_test(copy, lambda x: x.clone(), {"x": "n"})
    assert "wrote 1 element past the end of a (1,) tensor" in try_id(test, "memory-float32")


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


def test_the_worse_of_a_checks_two_calls_is_recorded(try_id, request):
    def kernel(x):
        is_first_fill = torch.empty(1).isnan()
        return 2 * x * (1 + is_first_fill * 2.0**-19)

    assert try_id(kernel_test(kernel, double, {"x": "8 40"}), "memory-float32") == "passed"
    assert float(facts(request)["budget_used"]) > 0.3


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_an_output_that_holds_a_mask_is_still_judged(try_id, dtype):
    def masked(x):
        return (2 * x).masked_fill(torch.ones_like(x).triu(1) > 0, torch.finfo(x.dtype).min)

    def kernel(x):
        return masked(x) + (x.shape[1] > 1)

    name = f"memory-{dtype}"
    assert try_id(kernel_test(masked, masked, MATRIX, examples=0), name) == "passed"
    assert "error budget" in try_id(kernel_test(kernel, masked, MATRIX, examples=0), name)

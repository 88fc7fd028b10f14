"""What the suites of norms, RoPE, loss and convolution ask of the engine."""

import sys
import types

import pytest
import torch

from kernelgrid.model.facts import begin_notebook
from kernelsuites import conv1d, gdn, loss, norm, rope
from kernelsuites.backends import pytorch
from kernelsuites.backends.autograd import gradients_of


@pytest.fixture
def run(monkeypatch):
    """Runs one id of a suite's test on `kernel`, and returns the properties of its result."""

    def run(test, name, kernel, dtype=torch.float32, **declarations):
        module = types.ModuleType("mine")
        vars(module).update({test.op.name: kernel}, **declarations)
        monkeypatch.setitem(sys.modules, "mine", module)
        monkeypatch.setenv("KERNELGRID_BACKEND", "mine")
        (case,) = test.op.only(cases=[name]).cases
        notebook = begin_notebook()
        test(case, dtype)
        return notebook.facts.properties

    yield run
    begin_notebook()


def other_pairs(*inputs, interleaved):
    return pytorch.rope(*inputs, interleaved=not interleaved)


def gemma_norm(x, weight, *, eps, offset):
    return pytorch.rms_norm(x, weight, eps=eps, offset=1)


def unbiased_norm(x, weight, bias, *, eps):
    variance, mean = torch.var_mean(x, 1, keepdim=True)
    return (x - mean) * (variance + eps).rsqrt() * weight + bias


def mean_of_all_rows(logits, target, *, reduction, **options):
    return pytorch.cross_entropy(logits, target, reduction="none", **options).mean()


def flipped_taps(x, weight, *rest, **options):
    return pytorch.causal_conv1d(x, weight.flip(1), *rest, **options)


def decays_first(*inputs, decay_first):
    return pytorch.gated_delta_rule(*inputs, decay_first=True)


@pytest.mark.parametrize(
    ("test", "case", "kernel", "convention"),
    [
        (rope.test_rope, "partial", other_pairs, "adjacent pairs"),
        (rope.test_rope, "interleaved", other_pairs, "split halves"),
        (rope.test_rope_backward, "head128", gradients_of(other_pairs, 1), "adjacent pairs"),
        (norm.test_rms_norm, "9x127", gemma_norm, "a weight that has 1 added"),
        (norm.test_layer_norm, "9x127", unbiased_norm, "the unbiased variance"),
        (norm.test_layer_norm_backward, "9x127", gradients_of(unbiased_norm, 3), "the unbiased"),
        (loss.test_cross_entropy, "mean", mean_of_all_rows, "a mean that counts the ignored"),
        (conv1d.test_causal_conv1d, "silu", flipped_taps, "flipped taps"),
        (gdn.test_gated_delta_rule, "decay-last-zero-state", decays_first, "a state that decays b"),
    ],
)
def test_another_convention_fails_and_is_named(run, test, case, kernel, convention):
    with pytest.raises(AssertionError, match=f"^this would be right with {convention}"):
        run(test, case, kernel)


def test_no_convention_is_named_for_a_kernel_that_is_wrong_in_all(run):
    def kernel(*inputs, **options):
        return 1.01 * other_pairs(*inputs, **options)

    with pytest.raises(AssertionError, match=r"^output: .* times the error budget"):
        run(rope.test_rope, "partial", kernel)


def test_no_convention_is_named_that_differs_from_ours_only_by_rounding(run):
    """At this width, the unbiased variance takes a little off a gain that is just too large."""

    def kernel(x, weight, bias, *, eps):
        exact = pytorch.layer_norm(x.float(), weight, bias, eps=eps)
        return (exact * (1 - gain)).to(x.dtype)

    for step in range(64):  # up to twice bfloat16's unit roundoff
        gain = 2**-8 + step * 2**-14
        try:
            run(norm.test_layer_norm, "8x4096", kernel, torch.bfloat16)
        except AssertionError as error:
            message = str(error)
            break
    else:
        pytest.fail("no gain was caught")
    assert step > 0
    assert message.startswith("output: 1")


def test_the_gradient_of_an_absent_input_must_be_none(run):
    def kernel(x, weight, bias, grad_out, *, eps):
        return pytorch.layer_norm_backward(x, weight, torch.zeros_like(weight), grad_out, eps=eps)

    with pytest.raises(AssertionError, match="dbias: must be None"):
        run(norm.test_layer_norm_backward, "no-bias", kernel)


def test_a_gradient_that_is_missing_fails(run):
    def kernel(x, weight, bias, grad_out, *, eps):
        return pytorch.layer_norm_backward(x, weight, None, grad_out, eps=eps)

    with pytest.raises(AssertionError, match="dbias is a NoneType"):
        run(norm.test_layer_norm_backward, "9x127", kernel)


def test_an_upstream_gradient_also_comes_as_one_repeated_value(run):
    def kernel(x, weight, grad_out, **options):
        if grad_out.stride(1) == 0:
            grad_out = grad_out.as_strided(grad_out.shape, (0, 1))
        return pytorch.rms_norm_backward(x, weight, grad_out, **options)

    with pytest.raises(AssertionError, match="tensor number 3 in the layout broadcast"):
        run(norm.test_rms_norm_backward, "layouts", kernel)


def turns_in_place(x, cos, sin, *, interleaved):
    return x.copy_(pytorch.rope(x, cos, sin, interleaved=interleaved))


@pytest.mark.parametrize("case", ["partial", "layouts", "state", "memory-head40"])
def test_working_in_place_must_be_declared(run, case):
    assert run(rope.test_rope, case, turns_in_place, INPLACE=["rope"])["inplace"] == "true"
    with pytest.raises(AssertionError, match="modified its input tensor number 1"):
        run(rope.test_rope, case, turns_in_place)


def test_an_in_place_kernel_must_still_leave_its_other_inputs_alone(run):
    def kernel(x, cos, sin, *, interleaved):
        turned = turns_in_place(x, cos, sin, interleaved=interleaved)
        sin.neg_()
        return turned

    with pytest.raises(AssertionError, match="modified its input tensor number 3"):
        run(rope.test_rope, "partial", kernel, INPLACE=True)

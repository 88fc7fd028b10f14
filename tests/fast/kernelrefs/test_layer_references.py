"""Norms, RoPE, cross-entropy and the causal convolution, against PyTorch's own ops and autograd."""

import itertools
import math

import pytest
import torch
from torch.nn import functional

from kernelrefs import conv1d, loss, norm, rope

BOTH = (False, True)
PLAIN_LOSS = {
    "ignore_index": -100,
    "reduction": "none",
    "label_smoothing": 0.0,
    "softcap": None,
    "z_loss": 0.0,
}


def normal(*shapes):
    generator = torch.Generator().manual_seed(1)
    drawn = (torch.randn(shape, generator=generator, dtype=torch.float64) for shape in shapes)
    return [x.requires_grad_() for x in drawn]


def same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=1e-10, atol=1e-10)


def gradients(outputs, inputs, upstream):
    """Autograd's, with None for an input that is None."""
    found = iter(torch.autograd.grad(outputs, [x for x in inputs if x is not None], upstream))
    return tuple(None if x is None else next(found) for x in inputs)


@pytest.mark.parametrize(("has_weight", "has_bias"), list(itertools.product(BOTH, BOTH)))
def test_layer_norm(has_weight, has_bias):
    x, weight, bias, grad = normal((5, 7), (7,), (7,), (5, 7))
    inputs = (x, weight if has_weight else None, bias if has_bias else None)
    expected = functional.layer_norm(x, [7], *inputs[1:], eps=0.1)
    same(norm.layer_norm(*inputs, eps=0.1), expected)
    same(norm.layer_norm_backward(*inputs, grad, eps=0.1), gradients(expected, inputs, grad))


def test_layer_norm_in_the_other_conventions():
    *inputs, grad = x, weight, bias, _ = normal((5, 7), (7,), (7,), (5, 7))
    variance, mean = torch.var_mean(x, 1, keepdim=True)
    expected = (x - mean) / (variance + 0.1).sqrt() * (1 + weight) + bias
    options = {"eps": 0.1, "offset": 1, "unbiased": True}
    same(norm.layer_norm(*inputs, **options), expected)
    same(norm.layer_norm_backward(*inputs, grad, **options), gradients(expected, inputs, grad))


@pytest.mark.parametrize(("has_weight", "offset"), [(False, 0), (True, 0), (True, 1)])
def test_rms_norm(has_weight, offset):
    x, weight, grad = normal((5, 7), (7,), (5, 7))
    inputs, options = (x, weight if has_weight else None), {"eps": 0.1, "offset": offset}
    expected = functional.rms_norm(x, [7], weight + offset if has_weight else None, 0.1)
    same(norm.rms_norm(*inputs, **options), expected)
    same(norm.rms_norm_backward(*inputs, grad, **options), gradients(expected, inputs, grad))


@pytest.mark.parametrize(
    ("interleaved", "per_row", "reverse"), list(itertools.product(*[BOTH] * 3))
)
def test_rope_is_a_rotation_matrix_for_each_token(interleaved, per_row, reverse):
    x, grad, angles = normal((2, 3, 2, 8), (2, 3, 2, 8), (2, 3, 3) if per_row else (3, 3))
    angles = angles.detach()
    generators = torch.zeros(2, 3, 8, 8, dtype=torch.float64)
    for pair in range(3):
        one, other = (2 * pair, 2 * pair + 1) if interleaved else (pair, pair + 3)
        generators[..., other, one] = -angles[..., pair] if reverse else angles[..., pair]
    expected = x @ torch.linalg.matrix_exp(generators - generators.mT).mT
    inputs = (x, angles.cos(), angles.sin())
    options = {"interleaved": interleaved, "reverse": reverse}
    same(rope.rope(*inputs, **options), expected)
    same((rope.rope_backward(*inputs, grad, **options),), gradients(expected, [x], grad))


@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
@pytest.mark.parametrize(("smoothing", "softcap", "z_loss"), [(0, None, 0), (0.2, 1.5, 0.1)])
def test_cross_entropy(reduction, smoothing, softcap, z_loss):
    logits, grad = normal((5, 7), (5,) if reduction == "none" else ())
    target = torch.tensor([0, 3, 6, 3, 2])
    shared = {"ignore_index": 3, "reduction": reduction, "label_smoothing": smoothing}
    scores = softcap * (logits / softcap).tanh() if softcap else logits
    penalties = (z_loss * scores.logsumexp(1) ** 2)[:, None].expand(5, 7)
    expected = functional.cross_entropy(scores, target, **shared) + functional.nll_loss(
        -penalties, target, ignore_index=3, reduction=reduction
    )
    options = {**shared, "softcap": softcap, "z_loss": z_loss}
    same(loss.cross_entropy(logits, target, **options), expected)
    actual = loss.cross_entropy_backward(logits, target, grad, **options)
    same((actual,), gradients(expected, [logits], grad))


def test_cross_entropy_in_the_other_conventions():
    logits, grad = normal((2, 3), ())
    target, wanted = torch.tensor([1, -100]), torch.tensor([0.125, 0.75, 0.125]).double()
    expected = functional.cross_entropy(logits[0], wanted) / 2
    options = PLAIN_LOSS | {"reduction": "mean", "label_smoothing": 0.25}
    options |= {"count_ignored": True, "smooth_others": True}
    same(loss.cross_entropy(logits, target, **options), expected)
    actual = loss.cross_entropy_backward(logits, target, grad, **options)
    same((actual,), gradients(expected, [logits], grad))


def test_a_masked_class_takes_no_part_in_the_loss():
    logits, target = torch.tensor([[-math.inf, 2, 2]]).double(), torch.tensor([1])
    assert loss.cross_entropy(logits, target, **PLAIN_LOSS).item() == pytest.approx(math.log(2))
    grad = loss.cross_entropy_backward(logits, target, torch.ones(1).double(), **PLAIN_LOSS)
    same(grad, torch.tensor([[0, -0.5, 0.5]]).double())


@pytest.mark.parametrize("tokens", [1, 2, 6])
@pytest.mark.parametrize(("has_all", "flipped"), list(itertools.product(BOTH, BOTH)))
def test_causal_conv1d_is_a_window_that_slides_a_token_at_a_time(tokens, has_all, flipped):
    sequence, state = (2, tokens, 5), (2, 5, 3)
    x, weight, bias, initial, *upstream = normal(sequence, (5, 4), (5,), state, sequence, state)
    inputs = (x, weight, *((bias, initial) if has_all else (None, None)))
    window, steps = initial if has_all else torch.zeros_like(initial), []
    for token in x.unbind(1):
        window = torch.cat([window[..., -3:], token[..., None]], -1)
        steps.append(torch.einsum("bcw,cw->bc", window, weight.flip(1) if flipped else weight))
    y = torch.stack(steps, 1)
    expected = (functional.silu(y + bias) if has_all else y, window[..., 1:])
    options = {"activation": "silu" if has_all else None, "flipped": flipped}
    same(conv1d.causal_conv1d(*inputs, **options, output_final_state=True), expected)
    actual = conv1d.causal_conv1d_backward(*inputs, *upstream, **options)
    same(actual, gradients(expected, inputs, upstream))

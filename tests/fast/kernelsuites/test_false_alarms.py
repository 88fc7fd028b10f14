"""Correct kernels that round unlike ours. The budget must pass them with any seed."""

import math

import pytest
import torch
from benchmarks.audit import winograd

from kernelgrid.model.facts import begin_notebook
from kernelrefs.budget import Budget, Roundoff
from kernelsuites import attention, fused, norm, sparse, vae
from kernelsuites.backends import torch_fused
from kernelsuites.engine.calls import Kernel
from kernelsuites.engine.trial import Trial

BACKWARD = sparse.BLOCK_SPARSE_ATTENTION_BACKWARD


@pytest.fixture(autouse=True)
def fresh_notebook():
    yield
    begin_notebook()


def trial(op, name, dtype, seed=0):
    (case,) = op.only(cases=[name]).cases
    return Trial(op, case, dtype, seed)


def most_used(kernel, op, name, dtype, seeds):
    return max(trial(op, name, dtype, seed).check(kernel) for seed in range(seeds))


@pytest.mark.parametrize("name", ["high-logits", "low-logits"])
def test_flash_attention_works_its_weights_out_twice(name):
    kernel = Kernel(torch_fused.block_sparse_attention_backward)
    assert 0.1 < most_used(kernel, BACKWARD, name, torch.float32, seeds=10) < 0.6


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_the_textbook_gelu_cancels(dtype):
    def geglu(x, up):
        return x * (0.5 + 0.5 * (math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)).tanh()) * up

    assert most_used(Kernel(geglu), fused.GEGLU, "negative", dtype, seeds=5) < 0.8


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("subject", winograd.SUBJECTS, ids=lambda subject: subject.how.name)
def test_a_factor_passes_winograd_and_none_of_its_bugs(subject, dtype):
    check = trial(vae.CONV2D_K3, "127to17-19x27", dtype).check
    kernel = Kernel(subject, budget_factor=subject.budget_factor)
    if subject.is_bug:
        with pytest.raises(AssertionError, match="times the error budget"):
            check(kernel)
    else:
        check(kernel)


def test_errors_that_a_row_shares_scatter_the_gain():
    generator = torch.Generator().manual_seed(0)
    reference = torch.randn(64, 512, generator=generator, dtype=torch.float64)
    factors = 1 + 1e-3 * torch.randn(21, 64, 1, generator=generator)
    baseline, *others = (reference * factors).float()
    budget = Budget(reference, baseline, Roundoff(2**-18, 1), is_sound=True)
    assert max(budget.measure(output).gain for output in others) < 1
    assert budget.measure(baseline * 1.002).gain > 1


@pytest.mark.parametrize(
    ("op", "name", "operator"),
    [
        (vae.VAE_ATTENTION, "129-d40", "_scaled_dot_product_flash_attention_for_cpu"),
        (attention.VARLEN_ATTENTION, "d128-sink", "_scaled_dot_product_flash_attention_for_cpu"),
        (BACKWARD, "ragged-95", "_scaled_dot_product_flash_attention_for_cpu_backward"),
        (vae.CONV2D_K3, "zero-bias", "mkldnn_convolution"),
        (norm.LAYER_NORM_BACKWARD, "9x127", "native_layer_norm_backward"),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_the_fused_backend_runs_its_kernel_and_no_plain_ops(op, name, operator):
    call = trial(op, name, torch.float32).calls[0]
    with torch.profiler.profile() as profile:
        call.to(getattr(torch_fused, op.name))
    ran = {event.name.removeprefix("aten::") for event in profile.events()}
    assert operator in ran
    assert not ran & {"mm", "bmm", "addmm", "_softmax", "exp", "mean", "rsqrt"}

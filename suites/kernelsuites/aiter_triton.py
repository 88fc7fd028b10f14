"""What only aiter's Triton kernels have: a Winograd convolution, and hints to the compiler."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import pytest
import torch
from torch import Tensor

from kernelrefs.vae import conv2d_k3
from kernelsuites import backends, quant
from kernelsuites.engine.cases import Case, Op
from kernelsuites.engine.harness import conformance, on_cases_of
from kernelsuites.engine.harness import pytest_generate_tests as pytest_generate_tests
from kernelsuites.engine.trial import Trial
from kernelsuites.vae import CONV2D_K3


def conv2d_k3_winograd(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """The same op under another name, so that a backend can declare a budget factor for it."""
    return conv2d_k3(x, weight, bias)


_WINOGRAD = replace(
    CONV2D_K3.only(cases=["129to130-3x37", "5to4-67x1", "zero-bias", "tiny"]),
    reference=conv2d_k3_winograd,
    dtypes=[torch.float16, torch.bfloat16],
)

test_conv2d_k3_winograd = conformance(_WINOGRAD)


def _assumptions_of(op: Op, *cases: str) -> Callable[..., None]:
    """Make a test of a kernel whose false `tl.assume` the column excuses in other suites."""
    in_fp8 = [f"{name}-{case}" for name in quant.FP8 for case in cases]

    @on_cases_of(op.only(cases=in_fp8, dtypes=[torch.bfloat16]))
    def test(case: Case, dtype: torch.dtype, monkeypatch: pytest.MonkeyPatch) -> None:
        __tracebackhide__ = True
        monkeypatch.delenv("KERNELGRID_TRITON_EXCUSE_ASSUME", raising=False)
        Trial(op, case, dtype).check(backends.kernel(op.name, dtype))

    return test


test_assumptions_of_quantize_static = _assumptions_of(quant.QUANTIZE_STATIC, "tensor")
test_assumptions_of_quantize_dynamic = _assumptions_of(quant.QUANTIZE_DYNAMIC, "tensor", "token")
test_assumptions_of_scaled_matmul = _assumptions_of(quant.SCALED_MATMUL, "block")

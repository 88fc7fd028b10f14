"""PyGPUkit's fused CUDA kernels."""

from __future__ import annotations

import torch
from pygpukit.ops import nn
from torch import Tensor

from kernelsuites.backends.pygpukit_separate import IS_NATIVE, to_array, to_tensor
from kernelsuites.backends.pygpukit_separate import mul as mul
from kernelsuites.backends.pygpukit_separate import silu as silu

if not hasattr(nn, "swiglu"):  # the tag that has them still calls itself 0.2.19
    raise ImportError(
        "this PyGPUkit has no fused ops. They are in its commit 224e6bb, which is the tag v0.2.20, "
        "and neither in the branch of that name nor on PyPI."
    )
if not IS_NATIVE:
    raise ImportError("PyGPUkit has fallen back to NumPy: its CUDA module did not load.")

RUNS_ON = "cuda"


def rmsnorm_residual(x: Tensor, residual: Tensor, gamma: Tensor, *, eps: float) -> Tensor:
    return to_tensor(nn.rmsnorm_residual(to_array(x), to_array(residual), to_array(gamma), eps))


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return to_tensor(nn.swiglu(to_array(gate), to_array(up)))


def geglu(gate: Tensor, up: Tensor) -> Tensor:
    return to_tensor(nn.geglu(to_array(gate), to_array(up)))


def health() -> None:
    """Raise if the CUDA context is dead, which fails any round trip."""
    to_tensor(to_array(torch.zeros(1)))

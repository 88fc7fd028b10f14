"""The fused ops, put together from the separate ones that PyGPUkit has released."""

from __future__ import annotations

from typing import Any

import numpy as np
import pygpukit
import torch
from pygpukit.ops import nn
from torch import Tensor

# Its arrays say that they are on a GPU even when it has fallen back to NumPy.
IS_NATIVE = type(pygpukit.core.backend.get_backend()).__name__ == "NativeBackend"
RUNS_ON = "cuda" if IS_NATIVE else "cpu"


def to_array(x: Tensor) -> Any:
    """Convert to a PyGPUkit array. It takes NumPy's uint16 for bfloat16, and gives that back."""
    return pygpukit.from_numpy((x.view(torch.uint16) if x.dtype == torch.bfloat16 else x).numpy())


def to_tensor(array: Any) -> Tensor:
    x = torch.from_numpy(np.array(array.to_numpy()))
    return x.view(torch.bfloat16) if x.dtype == torch.uint16 else x


def silu(x: Tensor) -> Tensor:
    return to_tensor(nn.silu(to_array(x)))


def mul(a: Tensor, b: Tensor) -> Tensor:
    return to_tensor(to_array(a) * to_array(b))


def rmsnorm_residual(x: Tensor, residual: Tensor, gamma: Tensor, *, eps: float) -> Tensor:
    return to_tensor(nn.rmsnorm(to_array(x) + to_array(residual), to_array(gamma), eps))


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return to_tensor(nn.silu(to_array(gate)) * to_array(up))


def geglu(gate: Tensor, up: Tensor) -> Tensor:
    return to_tensor(nn.gelu(to_array(gate)) * to_array(up))

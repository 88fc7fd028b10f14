"""Makes the CPU's autocast choose the dtypes that CUDA's does, for the common ops."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import pytest
import torch

# CUDA's autocast runs these in float32, and the CPU's leaves them alone.
_IN_FLOAT32 = (
    *("softmax.int", "log_softmax.int", "logsumexp", "sum", "sum.dim_IntList", "cumsum"),
    *("layer_norm", "rms_norm", "group_norm", "linalg_vector_norm", "softplus"),
    *("exp", "expm1", "log", "log2", "log1p", "rsqrt", "reciprocal", "pow.Tensor_Scalar"),
)
_HALVES = (torch.float16, torch.bfloat16)
_LIBRARY = torch.library.Library("aten", "IMPL")  # its kernels last as long as it does


def install(_patch: pytest.MonkeyPatch) -> None:
    torch.set_autocast_dtype("cpu", torch.float16)
    for name in _IN_FLOAT32:
        op, _, overload = name.partition(".")
        kernel = _in_float32(getattr(getattr(torch.ops.aten, op), overload or "default"))
        _LIBRARY.impl(name, kernel, "AutocastCPU")


def _in_float32(op: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        widened = [x.float() if getattr(x, "dtype", None) in _HALVES else x for x in args]
        with torch.autocast("cpu", enabled=False):
            return op(*widened, **kwargs)

    return call

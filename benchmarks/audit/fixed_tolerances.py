"""For comparison: the shapes, dtypes and fixed tolerances of these kernels' upstream tests."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from benchmarks.audit.subjects import Subject
from torch import Tensor

from kernelsuites.engine.calls import Call
from kernelsuites.engine.cases import Draw, Op
from kernelsuites.engine.trial import as_tuple
from kernelsuites.engine.widening import widened_copy

Rule = Callable[[Tensor, Tensor], bool]  # of the absolute error and the reference


@dataclass(frozen=True)
class Check:
    passes: Rule
    cases: Sequence[dict[str, Any]]
    dtype: torch.dtype = torch.bfloat16


def _under(limit: float) -> Rule:
    return lambda error, _: bool(error.max() < limit)


def _close(atol: float, rtol: float) -> Rule:
    return lambda error, reference: bool((error <= atol + rtol * reference.abs()).all())


def _largest(x: Tensor) -> float:
    """As the GDN harness finds it: a NaN never compares as larger."""
    return float(x.nan_to_num(0).max())


def _kkt(error: Tensor, reference: Tensor) -> bool:
    return _largest(error) < 5e-3 and _largest(error / reference.abs().clamp(min=1e-6)) < 5e-2


def _forward(error: Tensor, reference: Tensor) -> bool:
    return _largest(error) < 0.01 * _largest(reference.abs()) + 0.005 and bool(error.mean() < 5e-3)


def _sparse(*cases: dict[str, Any]) -> Check:
    return Check(_close(1e-3, 1e-4), cases, torch.float32)


_FUSED = Check(_under(0.05), [{"shape": (32, 4096)}])
_CONV = Check(_under(0.07), [{"shape": (384, 384, 30, 52), "bias": 0}])
_BLOCK_ATTENTION = _sparse(
    *(
        {"length": 256, "block_size": 128, "head": head, "mask": mask}
        for head in (32, 256)
        for mask in ("local", "dilated")
    )
)
_GDN = [{"shape": (2, 128, 4, 128, 128), "state": 0}]

CHECKS = {
    "rmsnorm_residual": _FUSED,
    "swiglu": _FUSED,
    "geglu": _FUSED,
    "spmm": _sparse(
        {"shape": (128, 128, 64), "density": 0.6}, {"shape": (256, 128, 32), "density": 0.1}
    ),
    "bsr_spmm": _sparse(
        *({"shape": (256, 256, 64), "block_size": 128, "pattern": p} for p in ("dense", "diagonal"))
    ),
    "screened_spmm": _sparse(*({"n": 128, "columns": 64, "threshold": t} for t in (0.0, 0.5))),
    "block_sparse_attention": _BLOCK_ATTENTION,
    "block_sparse_attention_backward": _BLOCK_ATTENTION,
    "conv2d_k1": _CONV,
    "conv2d_k3": _CONV,
    "vae_attention": Check(
        _under(0.07), [{"length": 1560, "head": 384}, {"length": 256, "head": 256}]
    ),
    "varlen_attention": Check(
        _close(1e-2, 1e-2),
        [
            {"lengths": [100, 200, 300], "heads": (8, 2), "head": head, "sink": sink}
            for head, sink in ((64, (0.5, 2.0)), (128, None))
        ],
    ),
    "gdn_cumsum": Check(lambda error, _: _largest(error) < 1e-4, _GDN),
    "gdn_kkt_solve": Check(_kkt, _GDN),
    "gdn_prepare_h": Check(lambda error, _: _largest(error) < 5e-2, _GDN),
    "gdn_fused_fwd": Check(_forward, _GDN),
}


def rejects(subject: Subject) -> bool | None:
    """None if upstream has no check of this op, or would widen it as the subject declares."""
    check = CHECKS.get(subject.op.name)
    if not check or subject.budget_factor > 1:
        return None
    for call, exact in _references(subject.op):
        outputs = call.map(Tensor.clone).to(subject)
        for output, reference in zip(as_tuple(outputs), as_tuple(exact), strict=True):
            if not check.passes((output - reference).abs(), reference):
                return True
    return False


@functools.lru_cache(maxsize=1)  # an op's kernels are tried one after another
def _references(op: Op) -> list[tuple[Call, Any]]:
    check = CHECKS[op.name]
    calls = [op.inputs(Draw(op.name, check.dtype), **options) for options in check.cases]
    return [(call, call.map(widened_copy).to(op.reference)) for call in calls]

"""fla's penalty on the largest logit, which shows in the gradient and not in the loss."""

from __future__ import annotations

from typing import Any

from benchmarks.real_bugs.ops import BATCH, ROWS, VOCABULARY
from fla.modules.l2warp import l2_warp
from torch import Tensor

from kernelsuites import Draw, kernel_test


def reference(loss: Tensor, logits: Tensor, factor: float) -> Tensor:
    penalty = factor / 2 * logits.max(-1).values.square().mean()
    return loss + (penalty - penalty.detach())


def inputs(draw: Draw) -> dict[str, Any]:
    batch, tokens = draw.size("batch", max=BATCH), draw.size("tokens", max=ROWS)
    return {
        "loss": draw.tensor(),
        "logits": draw.tensor(batch, tokens, draw.size("vocabulary", min=2, max=VOCABULARY)),
        "factor": draw.choice("factor", [1e-4, 0.1]),
    }


test_l2_penalty = kernel_test(
    lambda loss, logits, factor: l2_warp(loss, logits, factor),
    reference,
    inputs,
    grad=["loss", "logits"],
)

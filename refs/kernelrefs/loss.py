"""Cross-entropy of logits (rows, classes) and int64 targets (rows,), and its gradient.

The suites use `count_ignored` and `smooth_others` only to recognise another convention.
"""

from __future__ import annotations

import torch
from torch import Tensor

from kernelrefs.steps import softmax, sum_along, wide


def cross_entropy(
    logits: Tensor,
    target: Tensor,
    *,
    ignore_index: int,
    reduction: str,
    label_smoothing: float,
    softcap: float | None,
    z_loss: float,
    count_ignored: bool = False,
    smooth_others: bool = False,
) -> Tensor:
    """Return the loss. Each row that is not ignored adds `z_loss` times its lse squared."""
    is_kept = target != ignore_index
    capped = _capped(logits, softcap)
    _, lse = softmax(capped)
    picked = capped.gather(1, target.where(is_kept, 0)[:, None])[:, 0]
    losses = (lse - picked).to(logits.dtype)
    if label_smoothing:
        share = _uniform_share(label_smoothing, logits.shape[1], smooth_others)
        uniform = (lse - sum_along(capped, 1) / logits.shape[1]).to(logits.dtype)
        losses = (1 - share) * losses + share * uniform
    if z_loss:
        losses = losses + (z_loss * lse.square()).to(logits.dtype)
    losses = losses.where(is_kept, 0)
    if reduction == "none":
        return losses
    losses = losses / _divisor(is_kept, reduction, count_ignored)
    return sum_along(losses, 0).to(logits.dtype)


def cross_entropy_backward(
    logits: Tensor,
    target: Tensor,
    grad_out: Tensor,
    *,
    ignore_index: int,
    reduction: str,
    label_smoothing: float,
    softcap: float | None,
    z_loss: float,
    count_ignored: bool = False,
    smooth_others: bool = False,
) -> Tensor:
    """Return the gradient of the logits. `grad_out` has the loss's shape."""
    is_kept, classes = target != ignore_index, logits.shape[1]
    capped = _capped(logits, softcap)
    _, lse = softmax(capped)
    grad = (capped - lse[:, None]).to(logits.dtype).exp()  # PyTorch keeps rounded logarithms
    if z_loss:
        grad = grad * (1 + 2 * z_loss * lse[:, None]).to(logits.dtype)
    share = _uniform_share(label_smoothing, classes, smooth_others)
    is_target = torch.arange(classes) == target[:, None]
    # Each term is scaled before they are subtracted, as autograd does.
    upstream = (grad_out / _divisor(is_kept, reduction, count_ignored)).reshape(-1, 1)
    wanted = (upstream * (1 - share)).where(is_target, 0) + upstream * (share / classes)
    grad = grad * upstream - wanted
    if softcap is not None:
        grad = grad * (1 - wide(torch.tanh(logits / softcap)).square()).to(logits.dtype)
    return grad.where(is_kept[:, None], 0)


def _capped(logits: Tensor, softcap: float | None) -> Tensor:
    return logits if softcap is None else softcap * torch.tanh(logits / softcap)


def _uniform_share(smoothing: float, classes: int, smooth_others: bool) -> float:
    """Return how much of the wanted distribution is spread over all classes, the target too."""
    return smoothing * classes / max(1, classes - 1) if smooth_others else smoothing


def _divisor(is_kept: Tensor, reduction: str, count_ignored: bool) -> int:
    if reduction != "mean":
        return 1
    return len(is_kept) if count_ignored else max(1, int(is_kept.sum()))

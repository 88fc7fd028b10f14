from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import torch
from benchmarks.audit.subjects import Switch, also_on, rounded, subjects, tiles
from torch import Tensor
from torch.nn.functional import one_hot, pad

from kernelsuites import loss

_BLOCK = 128  # classes


@dataclass
class _Rows:
    """What both passes work out for each row."""

    how: Switch
    logits: Tensor
    target: Tensor
    ignore_index: int
    reduction: str
    label_smoothing: float
    softcap: float | None
    z_loss: float

    def __post_init__(self) -> None:
        how, classes = self.how, self.logits.shape[1]
        self.is_kept = self.target != self.ignore_index
        if how("only negative targets are ignored"):
            self.is_kept = self.target >= 0
        self.is_target = one_hot(self.target.clamp(min=0), classes).bool()
        self.scores = self.capped(self.logits.float())
        self.lse = self._lse()[:, None]
        if how("lse kept in half precision"):
            self.lse = rounded(self.lse, self.logits.dtype)
        spread = self.label_smoothing / classes
        if how("smoothing over the other classes only"):
            spread = self.label_smoothing / (classes - 1)
        self.wanted = torch.where(self.is_target, 1 - spread * (classes - 1), spread)

    @property
    def divisor(self) -> int:
        if self.how("the mean counts ignored rows") and self.reduction == "mean":
            return len(self.target)
        return int(self.is_kept.sum()) if self.reduction == "mean" else 1

    def step(self, x: Tensor) -> Tensor:
        return rounded(x, self.logits.dtype) if self.how("rounds after every step") else x

    def capped(self, x: Tensor) -> Tensor:
        if self.softcap is None:
            return x
        return self.step(self.softcap * self.step(self.step(x / self.softcap).tanh()))

    def _lse(self) -> Tensor:
        how, scores = self.how, self.scores
        padding = -scores.shape[1] % _BLOCK
        if how("padding lanes hold 0"):
            scores = pad(scores, (0, padding))
        if how("padding lanes are capped too"):
            scores = self.capped(pad(self.logits.float(), (0, padding), value=-math.inf))
        if how("only the first 32768 classes summed"):
            scores = scores[:, :32768]
        if how("no maximum subtracted"):
            return scores.exp().sum(1).log()
        if how("exp by exp2"):
            scores = scores * math.log2(math.e)
            peak = scores.amax(1)
            return (peak + (scores - peak[:, None]).exp2().sum(1).log2()) * math.log(2)
        if how("online, a block at a time") or how("online, with NaN after a block of -inf"):
            return self._online_lse(scores)
        peak = scores.amax(1).clamp(min=0 if how("the maximum starts at 0") else -math.inf)
        return peak + (scores - peak[:, None]).exp().sum(1).log()

    def _online_lse(self, scores: Tensor) -> Tensor:
        start = -math.inf if self.how("online, with NaN after a block of -inf") else -1e30
        peak, total = torch.full((len(scores),), start), torch.zeros(len(scores))
        for block in tiles(scores.shape[1], _BLOCK):
            before, peak = peak, peak.maximum(scores[:, block].amax(1))
            total = total * (before - peak).exp() + (scores[:, block] - peak[:, None]).exp().sum(1)
        return peak + total.log()


def cross_entropy(how: Switch, logits: Tensor, target: Tensor, **options: Any) -> Tensor:
    rows = _Rows(how, logits, target, **options)
    scores = logits.float() if how("the target's logit is not capped") else rows.scores
    surprises = rows.step(rows.lse - scores).where(rows.wanted > 0, 0)
    losses = rows.step((rows.wanted * surprises).sum(1))
    penalties = rows.z_loss * rows.lse[:, 0] ** (1 if how("z-loss is not squared") else 2)
    if how("ignored rows have a z-loss"):
        losses = losses.where(rows.is_kept, 0) + penalties
    else:
        losses = rows.step(losses + rows.step(penalties)).where(rows.is_kept, 0)
    if rows.reduction == "none":
        return losses.to(logits.dtype)
    if how("each row's share is rounded"):
        return rounded(losses / rows.divisor, logits.dtype).sum().to(logits.dtype)
    return (losses.sum() / rows.divisor).to(logits.dtype)


def cross_entropy_backward(
    how: Switch, logits: Tensor, target: Tensor, grad_out: Tensor, **options: Any
) -> Tensor:
    rows = _Rows(how, logits, target, **options)
    logs = rows.scores - rows.lse
    if how("from rounded log-probabilities"):
        logs = rounded(logs, logits.dtype)
    weights = rows.step(logs.exp())
    if not how("z-loss has no gradient"):
        weights = rows.step(weights * (1 + 2 * rows.z_loss * rows.lse))
    wanted = rows.is_target.float() if how("smoothing has no gradient") else rows.wanted
    grad = rows.step(weights - wanted)
    if rows.softcap is not None and not how("the cap has no gradient"):
        grad = rows.step(grad * (1 - (rows.scores / rows.softcap).square()))
    grad = grad / rows.divisor
    if how("stored by the forward pass, then scaled"):
        grad = rounded(grad, logits.dtype)

    upstream = grad_out.float().reshape(-1, 1)
    if how("upstream gradient read as one scalar"):
        upstream = upstream[:1]
    if how("a scalar upstream gradient is taken for 1") and rows.reduction != "none":
        upstream = torch.ones(1, 1)
    grad = (grad * upstream).to(logits.dtype)
    if how("ignored rows are never written"):
        return grad.where(rows.is_kept[:, None], torch.empty_like(grad))
    if how("ignored rows are multiplied by 0"):
        return grad * rows.is_kept[:, None]
    return grad.where(rows.is_kept[:, None], 0)


_BUGS = [
    "only negative targets are ignored",
    "the mean counts ignored rows",
    "smoothing over the other classes only",
    "padding lanes are capped too",
    "only the first 32768 classes summed",
    "lse kept in half precision",
    "strides ignored",
]
_VARIANTS = ["rounds after every step", "exp by exp2", "online, a block at a time"]

SUBJECTS = [
    *subjects(
        loss.CROSS_ENTROPY,
        cross_entropy,
        bugs=[
            *_BUGS,
            "no maximum subtracted",
            "the maximum starts at 0",
            "padding lanes hold 0",
            "online, with NaN after a block of -inf",
            "the target's logit is not capped",
            "z-loss is not squared",
            "ignored rows have a z-loss",
        ],
        variants=[*_VARIANTS, "each row's share is rounded"],
    ),
    *subjects(
        also_on(loss.CROSS_ENTROPY_BACKWARD, "per-row-memory-13x127"),
        cross_entropy_backward,
        bugs=[
            *_BUGS,
            "upstream gradient read as one scalar",
            "a scalar upstream gradient is taken for 1",
            "z-loss has no gradient",
            "smoothing has no gradient",
            "the cap has no gradient",
            "ignored rows are never written",
            "ignored rows are multiplied by 0",
        ],
        variants=[
            *_VARIANTS,
            "stored by the forward pass, then scaled",
            "from rounded log-probabilities",
        ],
    ),
]

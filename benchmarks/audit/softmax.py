"""The online softmax that every attention kernel here is built on."""

from __future__ import annotations

import math

import torch
from benchmarks.audit.subjects import TILE, Switch, rounded, tiles
from torch import Tensor
from torch.nn.functional import pad

# Bugs and variants that any attention kernel can have.
BUGS = [
    "no maximum subtracted",
    "maximum starts at 0",
    "accumulator not rescaled",
    "padded keys not masked",
    "last partial tile of keys dropped",
    "scale ignored",
    "half-precision accumulator",
]
VARIANTS = ["half-precision probabilities", "scale folded into q", "exp by exp2", "keys in reverse"]


def attend(
    how: Switch,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    visible: Tensor,
    scale: float,
    sink: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """One head. Returns the output and the lse, in float32."""
    dtype, q, k, v = q.dtype, q.float(), k.float(), v.float()
    if how("scale ignored"):
        scale = q.shape[1] ** -0.5
    if how("padded keys not masked"):
        k, v = (pad(x, (0, 0, 0, -len(x) % TILE)) for x in (k, v))
        visible = pad(visible, (0, len(k) - visible.shape[1]), value=True)
    scores = rounded(q * scale, dtype) @ k.T if how("scale folded into q") else q @ k.T * scale
    if how("half-precision scores"):
        scores = rounded(scores, dtype)
    scores = scores.where(visible, -1e4 if how("masks with -1e4") else -torch.inf)

    def exp(x: Tensor) -> Tensor:
        return torch.exp2(x * math.log2(math.e)) if how("exp by exp2") else x.exp()

    peak = torch.full((len(q), 1), 0 if how("maximum starts at 0") else -torch.inf, dtype=q.dtype)
    total, out = torch.zeros(len(q), 1), torch.zeros(len(q), v.shape[1])
    if sink is not None:
        peak, total = peak.fill_(sink), total.fill_(1)
    parts = tiles(len(k))[: len(k) // TILE if how("last partial tile of keys dropped") else None]
    for part in reversed(parts) if how("keys in reverse") else parts:
        before, peak = peak, peak.maximum(scores[:, part].amax(1, keepdim=True))
        if how("no maximum subtracted"):
            peak = torch.zeros_like(peak)
        shift = peak.nan_to_num(neginf=0)
        weights, rescale = exp(scores[:, part] - shift), exp(before - shift)
        total = total * rescale + weights.sum(1, keepdim=True)
        if how("half-precision probabilities"):
            weights = rounded(weights, dtype)
        out = out * (1 if how("accumulator not rescaled") else rescale) + weights @ v[part]
        if how("half-precision accumulator"):
            out = rounded(out, dtype)
    divisor = total if how("NaN where no key is seen") else total.where(total > 0, 1)
    return out / divisor, (peak + total.log())[:, 0]

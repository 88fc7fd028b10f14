from __future__ import annotations

from collections.abc import Iterator

import torch
from benchmarks.audit.subjects import Switch, rounded, store, subjects, tiles
from torch import Tensor
from torch.nn.functional import pad

from kernelsuites import gdn


def _chunks(size: int, *tensors: Tensor) -> Iterator[list[Tensor]]:
    """In float32, as (B, H, S, D); a gate has a D of 1."""
    for part in tiles(tensors[0].shape[1], size):
        yield [
            x[:, part].float().reshape(*x[:, part].shape[:3], -1).transpose(1, 2) for x in tensors
        ]


def _operand(how: Switch, x: Tensor, dtype: torch.dtype) -> Tensor:
    return rounded(x, dtype) if how("half-precision matmul operands") else x


def _before(how: Switch, sums: Tensor) -> Tensor:
    return sums if how("the other convention") else pad(sums, (0, 0, 1, -1))


def _decay(how: Switch, later: Tensor, earlier: Tensor, diagonal: int) -> Tensor:
    mask = torch.ones(later.shape[2], later.shape[2]).tril(diagonal)
    if how("exp before the mask"):
        return (later - earlier.mT).exp() * mask
    if how("decay as a ratio of exps"):
        return (later.exp() / earlier.mT.exp()).where(mask > 0, 0)
    return (later - earlier.mT).where(mask > 0, -torch.inf).exp()


def cumsum(how: Switch, g: Tensor, chunk_size: int) -> Tensor:
    size = 64 if how("chunk size fixed at 64") else chunk_size
    out = g.clone()
    for part in tiles(g.shape[1], g.shape[1] if how("not reset per chunk") else size):
        sums = out[:, part]
        if how("parallel scan"):
            for shift in (1, 2, 4, 8, 16, 32):
                sums[:, shift:] += sums[:, :-shift].clone()
        else:
            for t in range(1, sums.shape[1]):
                sums[:, t] += sums[:, t - 1]
    return out - g if how("exclusive sum") else out


def kkt_solve(how: Switch, k: Tensor, beta: Tensor, g_cumsum: Tensor, chunk_size: int) -> Tensor:
    rows = []
    for keys, betas, sums in _chunks(chunk_size, k, beta, g_cumsum):
        decay = _decay(how, _before(how, sums), sums, -1)
        lower = _operand(how, betas * (keys @ keys.mT) * decay, k.dtype)
        inverse = identity = torch.eye(keys.shape[2]).expand_as(lower)
        if how("series cut after 4 terms"):
            for _ in range(3):
                inverse = identity - lower @ inverse
        else:
            inverse = identity.clone()
            for t in range(1, keys.shape[2]):
                inverse[:, :, t] -= (lower[:, :, t, None, :t] @ inverse[:, :, :t])[:, :, 0]
        solved = inverse * (betas if how("beta on the wrong side") else betas.mT)
        filler = 1.0 if how("columns past a ragged end not written") else 0.0
        rows.append(pad(solved, (0, chunk_size - keys.shape[2]), value=filler).transpose(1, 2))
    return store(how, torch.cat(rows, 1), k.dtype)


def _updates(how: Switch, chunk: list[Tensor], h: Tensor, dtype: torch.dtype) -> Tensor:
    keys, values, sums, solved = chunk
    fresh = values - _before(how, sums).exp() * (keys @ _operand(how, h, dtype))
    return _operand(how, solved[..., : keys.shape[2]] @ _operand(how, fresh, dtype), dtype)


def prepare_h(how: Switch, *tensors: Tensor, chunk_size: int) -> tuple[Tensor, Tensor]:
    dtype, h = tensors[0].dtype, tensors[4].float()
    states = [h * 0 if how("initial state ignored") else h]
    for chunk in _chunks(chunk_size, *tensors[:4]):
        keys, _, sums, _ = chunk
        total = sums[:, :, -1:]
        if how("a ragged chunk's decay read from padding") and keys.shape[2] < chunk_size:
            total = total * 0
        added = (keys * (total - sums).exp()).mT @ _updates(how, chunk, states[-1], dtype)
        h = total.exp() * states[-1] + added
        states.append(rounded(h, dtype) if how("half-precision state between chunks") else h)
    stored = states[1:] if how("states stored after their chunks") else states[:-1]
    return store(how, torch.stack(stored, 1), dtype), store(how, states[-1], dtype)


def fused_fwd(how: Switch, *tensors: Tensor, chunk_size: int) -> Tensor:
    q, k, v, a_sol, g_cumsum, states = tensors
    rows = []
    for number, (queries, *chunk) in enumerate(_chunks(chunk_size, q, k, v, g_cumsum, a_sol)):
        keys, _, sums, _ = chunk
        h = (
            states[:1, number].float()
            if how("the first batch's state for all")
            else states[:, number].float()
        )
        decay = _decay(how, sums, sums, -1 if how("own token masked") else 0)
        within = _operand(how, queries @ keys.mT * decay, q.dtype) @ _updates(
            how, chunk, h, q.dtype
        )
        carried = queries @ h * (1 if how("carried state not decayed") else sums.exp())
        rows.append((within + carried).transpose(1, 2))
    return store(how, torch.cat(rows, 1), q.dtype)


def rule(how: Switch, *tensors: Tensor, decay_first: bool) -> tuple[Tensor, Tensor]:
    dtype, (q, k, v, g, beta, h) = tensors[0].dtype, (x.float() for x in tensors)
    if how("chunks of 16") and not decay_first:
        sums = cumsum(how, g, 16)
        a_sol = kkt_solve(how, tensors[1], beta, sums, 16)
        states, last = prepare_h(how, *tensors[1:3], sums, a_sol, tensors[5], chunk_size=16)
        return fused_fwd(how, *tensors[:3], a_sol, sums, states, chunk_size=16), last
    if how("q scaled by 1/sqrt(DK)"):
        q = q * q.shape[-1] ** -0.5
    decay_first = (decay_first or how("always decays first")) and not how("never decays first")
    decays, out = (g.clamp(max=0) if how("gates clamped at 0") else g).exp(), torch.empty_like(v)
    for t in range(q.shape[1]):
        key, before, decayed = k[:, t, :, :, None], h, decays[:, t, :, None, None] * h
        recalled = (key * (decayed if decay_first else h)).sum(2)
        h = decayed + key * (beta[:, t, :, None] * (v[:, t] - recalled))[:, :, None]
        if how("half-precision state between tokens"):
            h = rounded(h, dtype)
        out[:, t] = (q[:, t, :, :, None] * (before if how("reads before the update") else h)).sum(2)
    if how("final state written into the initial one"):
        tensors[5].copy_(h)
    return out.to(dtype), h.to(dtype)


SUBJECTS = [
    *subjects(
        gdn.CUMSUM,
        cumsum,
        bugs=["not reset per chunk", "exclusive sum", "chunk size fixed at 64", "strides ignored"],
        variants=["parallel scan"],
    ),
    *subjects(
        gdn.KKT_SOLVE,
        kkt_solve,
        bugs=[
            "the other convention",
            "decay as a ratio of exps",
            "series cut after 4 terms",
            "beta on the wrong side",
            "columns past a ragged end not written",
        ],
        variants=["half-precision matmul operands"],
    ),
    *subjects(
        gdn.PREPARE_H,
        prepare_h,
        bugs=[
            "initial state ignored",
            "the other convention",
            "a ragged chunk's decay read from padding",
            "states stored after their chunks",
            "last partial tile not stored",
        ],
        variants=["half-precision matmul operands", "half-precision state between chunks"],
    ),
    *subjects(
        gdn.FUSED_FWD,
        fused_fwd,
        bugs=[
            "exp before the mask",
            "own token masked",
            "carried state not decayed",
            "the first batch's state for all",
        ],
        variants=["half-precision matmul operands"],
    ),
    *subjects(
        gdn.GATED_DELTA_RULE,
        rule,
        bugs=[
            "always decays first",
            "never decays first",
            "q scaled by 1/sqrt(DK)",
            "gates clamped at 0",
            "reads before the update",
            "half-precision state between tokens",
            "final state written into the initial one",
        ],
        variants=["chunks of 16"],
    ),
]

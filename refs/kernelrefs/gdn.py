"""The gated delta rule, whole and in the four stages of its chunked form.

With a = exp(g), each token updates the state h (DK, DV) and reads it, without any 1/sqrt(DK):

    u = beta (v - k h)        or, with `decay_first`,  u = beta (v - a k h)
    h = a h + k' u
    o = q h

q, k and v are (B, T, H, D); g, g_cumsum and beta are (B, T, H); a_sol is (B, T, H, chunk_size);
states are (B, H, DK, DV), and h_per_chunk, the state as each chunk starts, is (B, N, H, DK, DV).
The stages are in the first convention.
"""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import pad

from kernelrefs.steps import add_product, matmul, summed, wide


def gdn_cumsum(g: Tensor, *, chunk_size: int) -> Tensor:
    """The sum of g since the start of the chunk."""
    sums = torch.cat([chunk.cumsum(1) for chunk in g.split(chunk_size, 1)], 1)
    return summed(sums, chunk_size, g.dtype)


def gdn_kkt_solve(
    k: Tensor, beta: Tensor, g_cumsum: Tensor, *, chunk_size: int, decay_first: bool = False
) -> Tensor:
    """Per chunk, the matrix that gives every u at once: (I + L)^-1 diag(beta)."""
    chunks = _chunks(chunk_size, k, beta[..., None], g_cumsum[..., None])
    solved = (_solve(keys, betas, _decay(sums), decay_first) for keys, betas, sums in chunks)
    return _joined([pad(one, (0, chunk_size - one.shape[-1])) for one in solved])


def gdn_prepare_h(
    k: Tensor,
    v: Tensor,
    g_cumsum: Tensor,
    a_sol: Tensor,
    h_initial: Tensor,
    *,
    chunk_size: int,
    decay_first: bool = False,
) -> tuple[Tensor, Tensor]:
    """Return the state as each chunk starts, and the final state."""
    states = [h_initial]
    for keys, values, sums, solved in _chunks(chunk_size, k, v, g_cumsum[..., None], a_sol):
        updates = _updates(keys, values, sums, solved, states[-1], decay_first)
        states.append(_advance(states[-1].clone(), keys, sums, updates))
    return torch.stack(states[:-1], 1), states[-1]


def gdn_fused_fwd(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    a_sol: Tensor,
    g_cumsum: Tensor,
    h_per_chunk: Tensor,
    *,
    chunk_size: int,
    decay_first: bool = False,
) -> Tensor:
    """Return each token's output, given the state as each chunk starts."""
    rows = []
    chunks = _chunks(chunk_size, q, k, v, g_cumsum[..., None], a_sol)
    for (queries, keys, values, sums, solved), h in zip(chunks, h_per_chunk.unbind(1), strict=True):
        updates = _updates(keys, values, sums, solved, h, decay_first)
        rows.append(_output(queries, keys, sums, _decay(sums), updates, h))
    return _joined(rows)


def gated_delta_rule(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    beta: Tensor,
    h_initial: Tensor,
    *,
    decay_first: bool,
    chunk_size: int = 64,
) -> tuple[Tensor, Tensor]:
    """Run the four stages a chunk at a time, which keeps what they hand on in the cache."""
    g_cumsum = gdn_cumsum(g, chunk_size=chunk_size)
    h = h_initial.clone()
    o = torch.empty_like(v)
    chunks = _chunks(chunk_size, q, k, v, beta[..., None], g_cumsum[..., None])
    places = o.transpose(1, 2).split(chunk_size, 2)
    for (queries, keys, values, betas, sums), rows in zip(chunks, places, strict=True):
        decay = _decay(sums)
        solved = _solve(keys, betas, decay, decay_first)
        updates = _updates(keys, values, sums, solved, h, decay_first)
        rows.copy_(_output(queries, keys, sums, decay, updates, h))
        h = _advance(h, keys, sums, updates)
    return o, h


def _solve(keys: Tensor, betas: Tensor, decay: Tensor, decay_first: bool) -> Tensor:
    overlap = (matmul(keys, keys.mT) * betas).mul_(_when_read(decay, decay_first))
    lower = wide(overlap.to(keys.dtype))  # the solver takes the ones on its diagonal as read
    identity = torch.eye(keys.shape[-2], dtype=lower.dtype)
    inverse: Tensor = torch.linalg.solve_triangular(
        lower, identity, upper=False, unitriangular=True
    )
    return inverse.to(keys.dtype).mul_(betas.mT)


def _advance(h: Tensor, keys: Tensor, sums: Tensor, updates: Tensor) -> Tensor:
    """Takes the state, in place, from the start of a chunk to its end."""
    total = sums[..., -1:, :]
    faded = (keys * (total - sums).exp()).to(keys.dtype)
    return add_product(h.mul_(total.exp()), faded.mT, updates)


def _output(
    queries: Tensor, keys: Tensor, sums: Tensor, decay: Tensor, updates: Tensor, h: Tensor
) -> Tensor:
    weights = matmul(queries, keys.mT).mul_(decay)
    return add_product(matmul(queries, h).mul_(sums.exp()), weights, updates)


def _updates(
    keys: Tensor, values: Tensor, sums: Tensor, solved: Tensor, h: Tensor, decay_first: bool
) -> Tensor:
    """The u of every token in a chunk that starts from the state h."""
    errors = matmul(keys, h).mul_(-_when_read(sums, decay_first).exp()).add_(values)
    return matmul(solved[..., : keys.shape[-2]], errors)


def _when_read(rows: Tensor, decay_first: bool) -> Tensor:
    """Shift `rows` from just after each token's decay to when its key reads the state."""
    return rows if decay_first else pad(rows[..., :-1, :], (0, 0, 1, 0))


def _decay(sums: Tensor) -> Tensor:
    """exp(sums[i] - sums[j]) in a lower triangle. Above it, exp would overflow."""
    return (sums - sums.mT).tril_().exp_().tril_()


def _chunks(chunk_size: int, *tensors: Tensor) -> Iterator[list[Tensor]]:
    """Cut (B, T, H, D) into packed chunks of (B, H, S, D). Far strides would thrash the cache."""
    for chunks in zip(*(x.split(chunk_size, 1) for x in tensors), strict=True):
        yield [chunk.transpose(1, 2).contiguous() for chunk in chunks]


def _joined(chunks: list[Tensor]) -> Tensor:
    return torch.cat([chunk.transpose(1, 2) for chunk in chunks], 1)

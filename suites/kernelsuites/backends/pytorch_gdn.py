"""The gated delta rule for the PyTorch backend: token by token, in float32."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn.functional import pad


def gated_delta_rule(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    beta: Tensor,
    h_initial: Tensor,
    *,
    decay_first: bool,
) -> tuple[Tensor, Tensor]:
    h, out = h_initial.to(g.dtype), torch.empty_like(v)
    for t in range(q.shape[1]):
        query, key, value = (x[:, t, :, None].to(g.dtype) for x in (q, k, v))
        decayed = g[:, t, :, None, None].exp() * h
        update = beta[:, t, :, None, None] * (value - key @ (decayed if decay_first else h))
        h = decayed + key.mT * update
        out[:, t] = (query @ h)[:, :, 0]
    return out, h.to(k.dtype)


def gdn_cumsum(g: Tensor, *, chunk_size: int) -> Tensor:
    chunks = torch.unflatten(pad(g, (0, 0, 0, -g.shape[1] % chunk_size)), 1, (-1, chunk_size))
    return (torch.ones(chunk_size, chunk_size).tril() @ chunks).flatten(1, 2)[:, : g.shape[1]]


def gdn_kkt_solve(k: Tensor, beta: Tensor, g_cumsum: Tensor, *, chunk_size: int) -> Tensor:
    """Solve each chunk's triangular system by forward substitution."""
    solved, keys = torch.zeros(*beta.shape, chunk_size), k.float()
    for t in range(k.shape[1]):
        earlier = slice(t - t % chunk_size, t)
        decay = (g_cumsum[:, t - 1, None] - g_cumsum[:, earlier]).exp()
        overlap = (keys[:, t, None] * keys[:, earlier]).sum(-1) * decay
        solved[:, t] = -(overlap[..., None] * solved[:, earlier]).sum(1)
        solved[:, t, :, t % chunk_size] = 1
        solved[:, t] *= beta[:, t, :, None]
    return solved.to(k.dtype)


def gdn_prepare_h(
    k: Tensor, v: Tensor, g_cumsum: Tensor, a_sol: Tensor, h_initial: Tensor, *, chunk_size: int
) -> tuple[Tensor, Tensor]:
    states = [h_initial.float()]
    for chunk in zip(
        *(x.float().split(chunk_size, 1) for x in (k, v, g_cumsum, a_sol)), strict=True
    ):
        states.append(_walk(chunk[0], *chunk, states[-1])[1])
    return torch.stack(states[:-1], 1).to(k.dtype), states[-1].to(k.dtype)


def gdn_fused_fwd(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    a_sol: Tensor,
    g_cumsum: Tensor,
    h_per_chunk: Tensor,
    *,
    chunk_size: int,
) -> Tensor:
    chunks = (x.float().split(chunk_size, 1) for x in (q, k, v, g_cumsum, a_sol))
    walks = map(_walk, *chunks, h_per_chunk.float().unbind(1))
    return torch.cat([out for out, _ in walks], 1).to(q.dtype)


def _walk(*chunk: Tensor) -> tuple[Tensor, Tensor]:
    """Step through one chunk from the state h. Returns the outputs, and the state at its end."""
    q, k, v, sums, a_sol, h = chunk
    before = pad(sums, (0, 0, 1, -1))
    fresh = v - before.exp()[..., None] * torch.einsum("bthk,bhkv->bthv", k, h)
    updates = torch.einsum("bths,bshv->bthv", a_sol[..., : k.shape[1]], fresh)
    decays = (sums - before).exp()
    out = torch.empty_like(v)
    for t in range(k.shape[1]):
        h = decays[:, t, :, None, None] * h + k[:, t, :, :, None] * updates[:, t, :, None]
        out[:, t] = (q[:, t, :, None] @ h)[:, :, 0]
    return out, h

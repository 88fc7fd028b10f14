"""Each reference against something independent: PyTorch's own ops, autograd, or a plain loop."""

import itertools
import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

from kernelrefs import attention, fused, gdn, sparse, steps, vae

sizes = st.integers(1, 9)
seeds = st.integers(0, 2**31)


def seeded(*strategies):
    options = settings(derandomize=True, database=None, deadline=None, max_examples=40)
    return lambda test: options(given(*strategies)(test))


def normal(seed, *shapes):
    generator = torch.Generator().manual_seed(seed)
    return [torch.randn(shape, generator=generator, dtype=torch.float64) for shape in shapes]


def same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=1e-10, atol=1e-10)


@seeded(seeds, sizes, sizes, st.floats(1e-8, 1))
def test_fused(seed, rows, columns, eps):
    a, b, gamma = normal(seed, (rows, columns), (rows, columns), (columns,))
    expected = functional.rms_norm(a + b, (columns,), gamma, eps)
    same(fused.rmsnorm_residual(a, b, gamma, eps=eps), expected)
    same(fused.swiglu(5 * a, b), functional.silu(5 * a) * b)
    same(fused.geglu(5 * a, b), functional.gelu(5 * a, approximate="tanh") * b)


@seeded(seeds, sizes, st.floats(0, 2))
def test_sparse_products(seed, n, threshold):
    a, diag, b = normal(seed, (n, n), (n,), (n, 3))
    a = a.relu()
    same(sparse.spmm(a, b), a.to_sparse() @ b)
    same(sparse.bsr_spmm(a, b, block_size=4), a.to_sparse() @ b)
    expected = torch.zeros_like(b)
    for i, j in itertools.product(range(n), repeat=2):
        if math.sqrt(abs(diag[i] * diag[j])) > math.sqrt(threshold):
            expected[i] += a[i, j] * b[j]
    same(sparse.screened_spmm(a, diag, b, threshold=threshold), expected)


@seeded(seeds, st.integers(1, 20), sizes, sizes)
def test_block_sparse_attention_and_its_gradients(seed, length, head, block):
    blocks = math.ceil(length / block)
    *qkv, grad, noise = normal(seed, *[(length, head)] * 4, (blocks, blocks))
    mask = torch.kron(noise, torch.ones(block, block))[:length, :length] > 0
    leaves = [x.clone().requires_grad_() for x in qkv]
    out = functional.scaled_dot_product_attention(*leaves, mask, scale=0.7)
    options = {"block_size": block, "scale": 0.7}
    same(sparse.block_sparse_attention(*qkv, noise > 0, **options), out)
    gradients = sparse.block_sparse_attention_backward(*qkv, noise > 0, grad, **options)
    same(gradients, torch.autograd.grad(out, leaves, grad))


@seeded(seeds, sizes, sizes, sizes, sizes)
def test_vae(seed, c_in, c_out, height, width):
    for op, k in ((vae.conv2d_k1, 1), (vae.conv2d_k3, 3)):
        inputs = normal(seed, (c_in, height, width), (c_out, c_in, k, k), (c_out,))
        same(op(*inputs), functional.conv2d(*inputs, padding="same"))
    qkv = normal(seed, *[(height, width)] * 3)
    expected = functional.scaled_dot_product_attention(*qkv, scale=0.3)
    same(vae.vae_attention(*qkv, scale=0.3), expected)


@seeded(
    seeds,
    st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), min_size=1, max_size=4),
    st.integers(1, 3),
    st.booleans(),
    st.booleans(),
    st.sampled_from([8, 1 << 22]),
)
def test_varlen_attention(seed, lengths, group, causal, has_sink, block_elements):
    cu_q, cu_k = ([0, *itertools.accumulate(side)] for side in zip(*lengths, strict=True))
    q, k, v, sink = normal(seed, (cu_q[-1], 2 * group, 4), *[(cu_k[-1], 2, 4)] * 2, (2 * group,))
    out, lse = torch.zeros_like(q), q.new_zeros(q.shape[:2])
    for s, (queries, keys) in enumerate(lengths):
        for i, h in itertools.product(range(queries), range(2 * group)):
            seen = [cu_k[s] + j for j in range(keys) if not causal or j <= i + keys - queries]
            powers = [math.exp(0.6 * q[cu_q[s] + i, h] @ k[j, h // group]) for j in seen]
            total = sum(powers) + has_sink * math.exp(sink[h])
            lse[cu_q[s] + i, h] = math.log(total) if total else -math.inf
            for j, power in zip(seen, powers, strict=True):
                out[cu_q[s] + i, h] += power / total * v[j, h // group]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(steps, "BLOCK_ELEMENTS", block_elements)
        offsets = torch.tensor(cu_q), torch.tensor(cu_k)
        options = {"scale": 0.6, "causal": causal, "sink": sink if has_sink else None}
        same(attention.varlen_attention(q, k, v, *offsets, **options), (out, lse))


@seeded(seeds, st.integers(1, 20), sizes, sizes, sizes, st.booleans(), st.sampled_from([0, -400]))
def test_the_chunked_delta_rule_is_the_recurrence(seed, length, dk, dv, chunk, decay_first, gate):
    tokens = (2, length, 2)
    shapes = (*tokens, dk), (*tokens, dk), (*tokens, dv), tokens, tokens, (2, 2, dk, dv)
    q, k, v, g, beta, h_initial = normal(seed, *shapes)
    k, g, beta = functional.normalize(k, dim=-1), 0.2 * g + gate, beta.sigmoid()
    o, h_final = torch.zeros_like(v), h_initial.clone()
    for b, head, t in itertools.product(range(2), range(2), range(length)):
        h, at = h_final[b, head], (b, t, head)
        decay = g[at].exp()
        u = beta[at] * (v[at] - (decay if decay_first else 1) * (k[at] @ h))
        h.copy_(decay * h + torch.outer(k[at], u))
        o[at] = q[at] @ h
    actual = gdn.gated_delta_rule(
        q, k, v, g, beta, h_initial, decay_first=decay_first, chunk_size=chunk
    )
    same(actual, (o, h_final))

"""The references of quantisation and the paged cache, each against something independent."""

import itertools
import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

from kernelrefs import paged, quant

FP8 = [torch.float8_e4m3fn, torch.float8_e4m3fnuz]
FORMATS = [*FP8, torch.int8]
sizes = st.integers(1, 7)
seeds = st.integers(0, 2**31)


def seeded(*strategies):
    options = settings(derandomize=True, database=None, deadline=None, max_examples=25)
    return lambda test: options(given(*strategies)(test))


def normal(seed, *shapes):
    generator = torch.Generator().manual_seed(seed)
    return [torch.randn(shape, generator=generator, dtype=torch.float64) for shape in shapes]


def same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=1e-10, atol=1e-10)


def values_of(dtype):
    """Every finite value of a format, from its definition."""
    if dtype == torch.int8:
        return torch.arange(-128, 128, dtype=torch.float64)
    bias, count = (7, 127) if dtype == torch.float8_e4m3fn else (8, 128)
    fields = (divmod(code, 8) for code in range(count))
    sizes = [(bool(e) + m / 8) * 2.0 ** (max(e, 1) - bias) for e, m in fields]
    return torch.tensor([*sizes, *(-size for size in sizes)], dtype=torch.float64)


def nearest(x, dtype):
    values = values_of(dtype)
    return values[(x[..., None] - values).abs().argmin(-1)]


@seeded(seeds, sizes, sizes, st.sampled_from(FORMATS), st.sampled_from([1e-3, 0.05, 100]))
def test_static_codes_are_the_nearest_values(seed, rows, columns, dtype, size):
    x, *scales = normal(seed, (rows, columns), (1, 1), (rows, 1), (1, columns))
    for scale in (size * each.exp() for each in scales):
        same(quant.quantize_static(x, scale, dtype=dtype).double(), nearest(x / scale, dtype))


@seeded(seeds, sizes, sizes, sizes, st.sampled_from(FORMATS))
def test_dynamic_scales_fill_the_range(seed, rows, columns, group_size, dtype):
    (x,) = normal(seed, (rows + 1, columns))
    x[0] = 0
    for per, height, width in (
        ("tensor", rows + 1, columns),
        ("token", 1, columns),
        ("group", 1, group_size),
    ):
        size = group_size if per == "group" else None
        codes, scale = quant.quantize_dynamic(x, dtype=dtype, per=per, group_size=size)
        assert scale.shape == ((rows + 1) // height, math.ceil(columns / width))
        for i, j in itertools.product(*map(range, scale.shape)):
            part = slice(i * height, (i + 1) * height), slice(j * width, (j + 1) * width)
            same(scale[i, j], x[part].abs().max() / values_of(dtype).max())
            same(codes[part].double(), nearest(x[part] / (scale[i, j] or 1), dtype))


@seeded(seeds, sizes, sizes, sizes, st.sampled_from([None, 2, 3]), st.sampled_from(FORMATS))
def test_scaled_matmul_is_the_sum_of_its_terms(seed, m, n, k, block_size, dtype):
    height, width = block_size or 1, block_size or k
    groups = math.ceil(k / width)
    shapes = (m, k), (n, k), (m, groups), (math.ceil(n / height), groups), (n,)
    a, b, a_scale, b_scale, bias = normal(seed, *shapes)
    a, b = nearest(30 * a, dtype), nearest(30 * b, dtype)
    expected = bias.repeat(m, 1)
    for i, j, t in itertools.product(range(m), range(n), range(k)):
        scales = a_scale[i, t // width] * b_scale[j // height, t // width]
        expected[i, j] += a[i, t] * b[j, t] * scales
    options = {"bias": bias, "block_size": block_size, "out_dtype": torch.float16}
    same(quant.scaled_matmul(a.to(dtype), b.to(dtype), a_scale, b_scale, **options), expected)


def test_scaled_matmul_agrees_with_torchs_own():
    a, b = (x.to(torch.float8_e4m3fn) for x in normal(0, (16, 32), (48, 32)))
    scales = torch.tensor([[0.3]]), torch.tensor([[1.7]])
    ours = quant.scaled_matmul(a, b, *scales, bias=None, block_size=None, out_dtype=torch.float32)
    torch.testing.assert_close(ours, torch._scaled_mm(a, b.T, *scales, out_dtype=torch.float32))


@pytest.mark.parametrize("codes", [None, *FP8])
@pytest.mark.parametrize("block_size", [1, 3, 4])
def test_attention_over_written_tokens_is_attention_over_the_sequence(block_size, codes):
    lengths, blocks = [5, 0, 1, 8], 32
    q, k, v = normal(block_size, (4, 6, 8), (sum(lengths) + 1, 2, 8), (sum(lengths) + 1, 2, 8))
    table = torch.randperm(blocks, generator=torch.Generator().manual_seed(0)).reshape(4, 8)
    slots = [
        int(table[row, place // block_size]) * block_size + place % block_size
        for row, length in enumerate(lengths)
        for place in range(length)
    ]
    scales = {"k_scale": None, "v_scale": None}
    if codes:
        scales = dict(zip(scales, torch.tensor([[0.02], [0.07]], dtype=q.dtype), strict=True))
    blank = torch.full((blocks, block_size, 2, 8), torch.nan, dtype=codes or q.dtype)
    caches = paged.write_kv_cache(
        k, v, torch.tensor([*slots, -1]), k_cache=blank, v_cache=blank, **scales
    )
    for cache in caches:
        written = ~cache.double().flatten(0, 1).isnan().flatten(1).all(1)
        assert written.nonzero().flatten().tolist() == sorted(slots)

    out = paged.paged_attention(q, *caches, table, torch.tensor(lengths), scale=0.4, **scales)
    if codes:
        k, v = (nearest(x / s, codes) * s for x, s in zip((k, v), scales.values(), strict=True))
    for row, pair in enumerate(zip(k[:-1].split(lengths), v[:-1].split(lengths), strict=True)):
        keys, values = (x.repeat_interleave(3, 1).transpose(0, 1) for x in pair)
        expected = functional.scaled_dot_product_attention(q[row, :, None], keys, values, scale=0.4)
        same(out[row], expected[:, 0])

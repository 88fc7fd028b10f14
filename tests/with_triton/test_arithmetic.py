"""Narrow floats and libdevice, against torch."""

import pytest
import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice
from triton.language.extra.libdevice import tanh

from kernelgrid import Unsupported

N = 256
exp = tl.exp  # an alias, made before any launch
EIGHT_BITS = [torch.float8_e4m3fn, torch.float8_e5m2, torch.float8_e4m3fnuz, torch.float8_e5m2fnuz]


@triton.jit
def elementwise(a, b, out, OP: tl.constexpr, N: tl.constexpr):
    places = tl.arange(0, N)
    tl.store(out + places, OP(tl.load(a + places), tl.load(b + places)))


def applied(function, a, b=None, dtype=None):
    out = torch.empty_like(a, dtype=dtype)
    elementwise[(1,)](a, a if b is None else b, out, triton.jit(function), a.numel())
    return out


def drawn(dtype, seed=0):
    return torch.randn(N, generator=torch.Generator().manual_seed(seed)).to(dtype)


def first(a, b):
    return a


def polynomial(a, b):
    return (a * b - a) * 0.75 + -b


def choice(a, b):
    return tl.where(a > b, a, tl.abs(b))


def fused(a, b):
    return tl.fma(a, b, a)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_each_step_rounds_as_in_torch(dtype):
    a, b = drawn(dtype), drawn(dtype, 1)
    assert torch.equal(applied(polynomial, a, b), (a * b - a) * 0.75 + -b)
    assert torch.equal(applied(choice, a, b), torch.where(a > b, a, b.abs()))
    assert torch.equal(applied(fused, a, b), (a.double() * b + a).to(dtype))


@pytest.mark.parametrize("dtype", [torch.bfloat16, *EIGHT_BITS])
def test_conversions_round_to_the_nearest_even(dtype):
    # Every float16 with a short mantissa: so each tie, and the subnormals of the 8-bit floats.
    x = (torch.arange(1 << 14, dtype=torch.int32) << 2).to(torch.int16).view(torch.float16).float()
    largest = torch.finfo(dtype).max
    expected = (x if dtype == torch.bfloat16 else x.clamp(-largest, largest)).to(dtype)
    narrow = applied(first, x, dtype=dtype)
    torch.testing.assert_close(narrow.float(), expected.float(), rtol=0, atol=0, equal_nan=True)
    wide = applied(first, narrow, dtype=torch.float32)
    torch.testing.assert_close(wide, expected.float(), rtol=0, atol=0, equal_nan=True)


def test_a_conversion_may_truncate():
    def truncated(a, b):
        return a.to(tl.bfloat16, fp_downcast_rounding="rtz")

    x = drawn(torch.float32)
    assert torch.equal(applied(truncated, x), (x.view(torch.int32) & -65536).view(torch.float32))


def test_integers_convert_to_and_from_bfloat16():
    integers = torch.arange(-128, 128, dtype=torch.int32)
    assert torch.equal(applied(first, integers, dtype=torch.bfloat16), integers.bfloat16())
    assert torch.equal(applied(first, integers.bfloat16(), dtype=torch.int32), integers)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float8_e4m3fn, torch.int8])
def test_dot(dtype):
    def product(a, b):
        return (
            tl.dot(a.reshape(16, 64), b.reshape(64, 16))
            .reshape(256, 1)
            .broadcast_to(256, 4)
            .ravel()
        )

    a, b = (
        (9 * torch.cat([drawn(torch.float32, n + i) for i in range(4)])).to(dtype) for n in (0, 4)
    )
    expected = a.double().view(16, 64) @ b.double().view(64, 16)
    got = applied(product, a, b, torch.float32)[::4].view(16, 16)
    torch.testing.assert_close(got, expected.float(), rtol=1e-5, atol=1e-3)


def test_reductions_and_scans_of_bfloat16():
    def larger(a, b):
        return tl.maximum(a, b).to(a.dtype)

    own = triton.jit(larger)

    def reduced(a, b):
        return tl.argmax(a, 0) + 1000 * tl.argmin(a, 0) + 0 * a.to(tl.int32)

    x = (torch.randperm(N) - 100).bfloat16()
    assert applied(reduced, x, dtype=torch.int32)[0] == x.argmax() + 1000 * x.argmin()

    def sums(a, b):
        return tl.sum(a, 0) + tl.cumsum(a, 0) + tl.min(a, 0) + tl.reduce(a, 0, own)

    x = torch.randint(-1, 2, (N,)).bfloat16()
    assert torch.equal(applied(sums, x), x.sum() + x.cumsum(0) + x.min() + x.max())


def test_a_sum_of_bfloat16_rounds_at_each_step():
    def total(a, b):
        return tl.sum(a, 0).to(tl.float32) + tl.zeros(a.shape, tl.float32)

    x = torch.tensor([256, 1, -256, 0], dtype=torch.bfloat16)
    assert applied(total, x, dtype=torch.float32)[0] == 0


@pytest.mark.parametrize(("dtype", "large"), [(torch.bfloat16, 256), (torch.float16, 2048)])
def test_a_scan_of_narrow_floats_rounds_at_each_step(dtype, large):
    def running(a, b):
        return tl.associative_scan(a, 0, tl.standard._sum_combine)

    x = torch.tensor([large, 1, 1, 1], dtype=dtype)
    assert applied(running, x).tolist() == [large, large, large + 2, large + 2]  # and not + 4


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_scans_follow_their_axis_and_direction(dtype):
    def sums(a, b):
        return tl.cumsum(a.reshape(4, 8), 1, reverse=True).reshape(32)

    def products(a, b):
        return tl.cumprod(a.reshape(4, 8), 0).reshape(32)

    x = (torch.arange(32) % 5 - 1).to(dtype)
    assert torch.equal(applied(sums, x), x.view(4, 8).flip(1).cumsum(1).flip(1).flatten())
    assert torch.equal(applied(products, x), x.view(4, 8).cumprod(0).flatten())


def test_sort():
    def ordered(a, b):
        return tl.sort(a)

    assert torch.equal(applied(ordered, drawn(torch.bfloat16)), drawn(torch.bfloat16).sort().values)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_atomic_adds_to_one_address_all_count(dtype):
    @triton.jit
    def count(out, seen):
        lanes = tl.arange(0, 16)
        tl.store(seen + lanes, tl.atomic_add(out + lanes % 2, 1.0, lanes < 7), lanes < 7)

    out, seen = torch.zeros(2, dtype=dtype), torch.zeros(7, dtype=dtype)
    count[(2,)](out, seen)
    assert out.tolist() == [8, 6]
    assert seen.tolist() == [4, 3, 5, 4, 6, 5, 7]


def test_maximum_ignores_nan():
    def larger(a, b):
        return tl.maximum(a, b) + tl.clamp(a, 0.0, 1.0)

    assert applied(larger, torch.full((2,), torch.nan), torch.ones(2)).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *((name, getattr(torch, name)) for name in ("rsqrt", "log1p", "expm1", "erf", "erfc")),
        *((name, getattr(torch, name)) for name in ("floor", "atan", "abs", "lgamma", "exp2")),
        ("fast_expf", torch.exp),
        ("fast_log2f", torch.log2),
        ("rcp_rn", torch.reciprocal),
        ("rint", torch.round),
        ("round", lambda x: (x + 0.5).floor()),
        ("llrint", torch.round),
        ("float2int_rn", torch.round),
        ("isnan", torch.zeros_like),
    ],
)
def test_libdevice(name, expected):
    function = getattr(libdevice, name)

    def call(a, b):
        return function(a)

    x = torch.arange(1, N + 1) / 16
    torch.testing.assert_close(applied(call, x), expected(x))


def test_libdevice_by_each_route():
    def call(a, b):
        powers = libdevice.pow(a, 2.0) + libdevice.fast_dividef(a, b)
        return tanh(a) + tl.extra.cuda.libdevice.tanh(a) + exp(a) + powers

    a, b = drawn(torch.float32), drawn(torch.float32, 1)
    torch.testing.assert_close(applied(call, a, b), 2 * a.tanh() + a.exp() + a**2 + a / b)


@triton.jit
def in_assembly(a, b, out, TEXT: tl.constexpr, N: tl.constexpr):
    places = tl.arange(0, N)
    operands = [tl.load(a + places), tl.load(b + places)]
    result = tl.inline_asm_elementwise(TEXT, "=r,r,r", operands, tl.float32, True, 1)
    tl.store(out + places, result)


GUARDED = """{ .reg .pred low; setp.lt.f32 low, $1, 0.5;
    @low ex2.approx.ftz.f32 $0, $1; @low sub.f32 $0, $0, 1.; @!low mul.rn.f32 $0, $1, $2; }"""


@pytest.mark.parametrize(
    ("text", "reference"),
    [
        (GUARDED, lambda a, b: torch.where(a < 0.5, a.exp2() - 1, a * b)),
        ("tanh.approx.f32 $0, $2;", lambda a, b: b.tanh()),
        ("setp.ge.f32 p, $1, $2; selp.f32 $0, $1, -1.0, p;", lambda a, b: a.where(a >= b, -1.0)),
        ("v_rcp_f32 $0, $1", lambda a, b: 1 / a),
    ],
)
def test_assembly_with_float32_arithmetic(text, reference):
    a, b, out = drawn(torch.float32), drawn(torch.float32, 1), torch.empty(N)
    in_assembly[(1,)](a, b, out, text, N)
    torch.testing.assert_close(out, reference(a, b))


@pytest.mark.parametrize(
    "text",
    ["add.s32 $0, $1, $2;", "add.rz.f32 $0, $1, $2;", "mov.f32 $0, %tid.x;", "abs.f32 t, $1;"],
)
def test_other_assembly_is_unsupported(text):
    with pytest.raises(Unsupported, match="inline assembly cannot run on the CPU"):
        in_assembly[(1,)](*torch.ones(3, N), text, N)


def test_a_directed_rounding_is_unsupported():
    def rounding_down(a, b):
        return libdevice.add_rd(a, b)

    with pytest.raises(Unsupported, match="has no __nv_fadd_rd"):
        applied(rounding_down, drawn(torch.float32))

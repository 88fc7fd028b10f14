from __future__ import annotations

import torch
from benchmarks.audit.subjects import TILE, Switch, dot, rounded, store, subjects
from torch import Tensor

from kernelsuites import quant

OTHER_FP8 = {torch.float8_e4m3fn: torch.float8_e4m3fnuz, torch.float8_e4m3fnuz: torch.float8_e4m3fn}

# Bugs and variants that any kernel which stores codes can have.
ENCODING_BUGS = ["multiplies by the scale", "rounds towards zero", "the other fp8 format's bits"]
ENCODING_VARIANTS = ["multiplies by the reciprocal", "ratio rounded to the input's dtype"]


def _largest(dtype: torch.dtype) -> float:
    return 127 if dtype == torch.int8 else torch.finfo(dtype).max


def encode(how: Switch, x: Tensor, scale: Tensor, dtype: torch.dtype) -> Tensor:
    ratio = x.float() / scale
    if how("multiplies by the scale"):
        ratio = x.float() * scale
    if how("multiplies by the reciprocal"):
        ratio = x.float() * (1 / scale)
    if how("reciprocal in float16"):
        ratio = x.float() * rounded(1 / scale, torch.float16)
    if how("ratio rounded to the input's dtype"):
        ratio = rounded(ratio, x.dtype)
    if dtype == torch.int8:
        return _to_int8(how, ratio)
    if not how("no saturation"):
        largest = 240 if how("e4m3fn saturates at 240") else _largest(dtype)
        ratio = ratio.clamp(-largest, largest)
    if how("rounds towards zero"):
        ratio = (ratio.contiguous().view(torch.int32) & -(1 << 20)).view(torch.float32)
    return ratio.to(OTHER_FP8[dtype] if how("the other fp8 format's bits") else dtype).view(dtype)


def _to_int8(how: Switch, ratio: Tensor) -> Tensor:
    whole = ratio.round()
    if how("rounds towards zero"):
        whole = ratio.trunc()
    if how("int8 adds a half and truncates"):
        whole = (ratio + 0.5).trunc()
    if how("ties away from zero"):
        whole = (ratio + 0.5 * ratio.sign()).trunc()
    if not how("no saturation"):
        whole = whole.clamp(-127 if how("int8 saturates at -127") else -128, 127)
    return whole.nan_to_num(0).int().to(torch.int8)


def quantize_static(how: Switch, x: Tensor, scale: Tensor, *, dtype: torch.dtype) -> Tensor:
    if how("only the first scale is read"):
        scale = scale[0, 0]
    codes = encode(how, x, scale, dtype)
    if how("last partial tile not stored"):
        codes.view(torch.int8)[:, x.shape[1] // TILE * TILE :] = 0
    return codes


def quantize_dynamic(
    how: Switch, x: Tensor, *, dtype: torch.dtype, per: str, group_size: int | None
) -> tuple[Tensor, Tensor]:
    largest = _largest(dtype)
    if how("the other fp8 format's maximum"):
        largest = _largest(OTHER_FP8.get(dtype, dtype))
    if how("int8's maximum taken as 128") and dtype == torch.int8:
        largest = 128
    codes, scales = [], []
    for group in x.split(group_size or x.shape[1], 1):
        sizes = group.float() if how("maximum without abs") else group.float().abs()
        if how("maximum of the first 1,024 columns"):
            sizes = sizes[:, :1024]
        peak = sizes.amax(1, keepdim=True)
        if per == "tensor":
            peak = peak[-1:] if how("the last row's maximum wins") else peak.amax(0, keepdim=True)
        scale = peak / largest
        if how("scale of at least 1e-5"):
            scale = scale.clamp(min=1e-5)
        if how("scale of 1 for zeros"):
            scale = scale.where(peak > 0, 1)
        if how("scale of NaN for zeros"):
            scale = scale.where(peak > 0, torch.nan)
        divisor = scale if how("zeros divided by zero") else scale.where(peak != 0, 1)
        codes.append(encode(how, group, divisor, dtype))
        scales.append(1 / divisor if how("returns the scale's reciprocal") else scale)
    if how("scales stored by columns"):
        return torch.cat(codes, 1), torch.cat(scales).reshape(len(scales[0]), -1)
    return torch.cat(codes, 1), torch.cat(scales, 1)


def decode(how: Switch, codes: Tensor) -> Tensor:
    if how("the other fp8 format's bits"):
        codes = codes.view(OTHER_FP8.get(codes.dtype, codes.dtype))
    values = codes.float()
    if how("subnormal codes read as zero") and codes.is_floating_point():
        values = values.where(values.abs() >= torch.finfo(codes.dtype).smallest_normal, 0)
    if how("-128 read as -127") and not codes.is_floating_point():
        values = values.clamp(min=-127)
    return values


def scaled_matmul(
    how: Switch,
    *tensors: Tensor,
    bias: Tensor | None,
    block_size: int | None,
    out_dtype: torch.dtype,
) -> Tensor:
    a, b, a_scale, b_scale = tensors
    a, b = decode(how, a), decode(how, b)
    if how("divides by the scales"):
        a_scale, b_scale = 1 / a_scale, 1 / b_scale
    if how("scales of a and b swapped") and len(a) == len(b) and not block_size:
        a_scale, b_scale = b_scale, a_scale
    if how("only b's first scale is read"):
        b_scale = b_scale[:1].expand_as(b_scale)
    if block_size:
        blocks = torch.arange(len(b)) // block_size
        if how("block size inferred from the shapes"):
            blocks = torch.arange(len(b)) // -(-len(b) // len(b_scale))
        b_scale = b_scale[blocks]
    total = torch.zeros(len(a), len(b))
    size = block_size or a.shape[1]
    for part, (left, right) in enumerate(zip(a.split(size, 1), b.split(size, 1), strict=True)):
        group = 0 if how("the first group's scales for all") else part
        row_scale, column_scale = a_scale[:, group, None], b_scale[:, group]
        if how("values first, then the product"):
            total += dot(how, left * row_scale, right.T * column_scale)
            continue
        product = dot(how, left, right.T)
        if how("sum rounded to the output's dtype before scaling"):
            product = rounded(product, out_dtype)
        if bias is not None and how("bias added before scaling"):
            product, bias = product + bias, None
        total += product * row_scale * column_scale
        if bias is not None and how("bias added for each block") and part:
            total += bias
    if bias is not None and how("rounded before the bias"):
        total = rounded(total, out_dtype)
    return store(how, total if bias is None else total + bias, out_dtype)


SUBJECTS = [
    *subjects(
        quant.QUANTIZE_STATIC,
        quantize_static,
        bugs=[
            *ENCODING_BUGS,
            "no saturation",
            "e4m3fn saturates at 240",
            "int8 saturates at -127",
            "int8 adds a half and truncates",
            "reciprocal in float16",
            "only the first scale is read",
            "last partial tile not stored",
            "strides ignored",
        ],
        variants=[*ENCODING_VARIANTS, "ties away from zero"],
    ),
    *subjects(
        quant.QUANTIZE_DYNAMIC,
        quantize_dynamic,
        bugs=[
            *ENCODING_BUGS,
            "the other fp8 format's maximum",
            "int8's maximum taken as 128",
            "maximum without abs",
            "maximum of the first 1,024 columns",
            "the last row's maximum wins",
            "scale of at least 1e-5",
            "scale of NaN for zeros",
            "zeros divided by zero",
            "returns the scale's reciprocal",
            "scales stored by columns",
            "strides ignored",
        ],
        variants=[*ENCODING_VARIANTS, "ties away from zero", "scale of 1 for zeros"],
    ),
    *subjects(
        quant.SCALED_MATMUL,
        scaled_matmul,
        bugs=[
            "the other fp8 format's bits",
            "subnormal codes read as zero",
            "-128 read as -127",
            "divides by the scales",
            "scales of a and b swapped",
            "only b's first scale is read",
            "block size inferred from the shapes",
            "the first group's scales for all",
            "sum rounded to the output's dtype before scaling",
            "bias added before scaling",
            "bias added for each block",
            "last partial tile of the sum dropped",
            "last partial tile not stored",
            "strides ignored",
        ],
        variants=[
            "values first, then the product",
            "rounded before the bias",
            "sum in reverse",
            "split K",
        ],
    ),
]

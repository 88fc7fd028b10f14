from __future__ import annotations

import itertools

import torch
from benchmarks.audit import softmax
from benchmarks.audit.quant import ENCODING_BUGS, ENCODING_VARIANTS, decode, encode
from benchmarks.audit.subjects import TILE, Switch, rounded, store, subjects, tiles
from torch import Tensor

from kernelsuites import paged

_PART = 512  # keys, in a kernel that splits them


def write_kv_cache(
    how: Switch,
    *tensors: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    k_scale: Tensor | None,
    v_scale: Tensor | None,
) -> tuple[Tensor, Tensor]:
    k, v, slots = tensors
    if how("writes to copies, and returns them"):
        k_cache, v_cache = k_cache.clone(), v_cache.clone()
    if how("k's scale for v"):
        v_scale = k_scale
    for new, cache, scale in ((k, k_cache, k_scale), (v, v_cache, v_scale)):
        if scale is not None:
            new = encode(how, new, scale, cache.dtype)
        elif how("values pass through bfloat16"):
            new = new.bfloat16().to(new.dtype)
        _scatter(how, new, cache, slots.tolist())
    return k_cache, v_cache


def _scatter(how: Switch, new: Tensor, cache: Tensor, slots: list[int]) -> None:
    block_size, head = cache.shape[1], cache.shape[3]
    columns = slice(head // TILE * TILE if how("last partial tile not stored") else head)
    for token, slot in enumerate(slots):
        if slot < 0 and how("stops at a negative slot"):
            return
        if how("negative slots go to slot 0"):
            slot = max(slot, 0)
        if how("negative slots count from the end") or (how("only -1 is skipped") and slot < -1):
            slot %= len(cache) * block_size
        if slot < 0 or (slot == 0 and how("slot 0 is skipped")):
            continue
        block, place = divmod(slot, block_size)
        if how("block size taken for a power of two"):
            place = slot & (block_size - 1)
        if place == 0 and how("a block is cleared at its first token"):
            cache[block] = torch.zeros(cache.shape[1:]).to(cache.dtype)
        cache[block, place, :, columns] = new[token, :, columns]


def paged_attention(
    how: Switch, *tensors: Tensor, scale: float, k_scale: Tensor | None, v_scale: Tensor | None
) -> Tensor:
    q, k_cache, v_cache, table, lengths = tensors
    heads, (block_size, kv_heads) = q.shape[1], k_cache.shape[1:3]
    if how("k's scale for v"):
        v_scale = k_scale
    if how("table as wide as the longest sequence"):
        width = -(-int(lengths.max()) // block_size)
        table = table.flatten()[: len(table) * width].reshape(-1, width)
    out = torch.zeros(q.shape)
    for row, kv_head in itertools.product(range(len(q)), range(kv_heads)):
        length = int(lengths[row])
        if how("the newest token is missed"):
            length = max(0, length - 1)
        blocks = table[row, : -(-length // block_size)]
        if how("blocks taken to be consecutive"):
            blocks = (blocks[:1] + torch.arange(len(blocks))) % len(k_cache)
        if how("last partial block dropped"):
            blocks = blocks[: length // block_size]
        k, v = (decode(how, x[blocks, :, kv_head]).flatten(0, 1) for x in (k_cache, v_cache))
        if not how("unused slots get a weight of zero"):
            k, v = k[:length], v[:length]
        if k_scale is not None and v_scale is not None:
            k, v = (
                (k / k_scale, v / v_scale)
                if how("divides by the scales")
                else (k * k_scale, v * v_scale)
            )
        if how("cache converted to q's dtype"):
            k, v = rounded(k, q.dtype), rounded(v, q.dtype)
        group = torch.arange(heads).reshape(kv_heads, -1)[kv_head]
        if how("KV heads interleaved"):
            group = torch.arange(kv_head, heads, kv_heads)
        if how("at most 16 heads in a group"):
            group = group[:16]
        visible = (torch.arange(len(k)) < length).expand(len(group), -1)
        out[row, group] = _attend(how, q[row, group], k, v, visible, scale)
    return store(how, out, q.dtype)


def _attend(how: Switch, q: Tensor, k: Tensor, v: Tensor, visible: Tensor, scale: float) -> Tensor:
    if len(k) <= _PART or not (how("keys split in parts") or how("parts merged by their mean")):
        return softmax.attend(how, q, k, v, visible, scale)[0]
    parts = [softmax.attend(how, q, k[p], v[p], visible[:, p], scale) for p in tiles(len(k), _PART)]
    outs, lses = (torch.stack(each) for each in zip(*parts, strict=True))
    if how("parts merged by their mean"):
        return outs.mean(0)
    return (rounded(outs, q.dtype) * lses.softmax(0)[..., None]).sum(0)


SUBJECTS = [
    *subjects(
        paged.WRITE_KV_CACHE,
        write_kv_cache,
        bugs=[
            *ENCODING_BUGS,
            "no saturation",
            "k's scale for v",
            "writes to copies, and returns them",
            "values pass through bfloat16",
            "stops at a negative slot",
            "negative slots go to slot 0",
            "negative slots count from the end",
            "only -1 is skipped",
            "slot 0 is skipped",
            "block size taken for a power of two",
            "a block is cleared at its first token",
            "last partial tile not stored",
            "strides ignored",
        ],
        variants=ENCODING_VARIANTS,
    ),
    *subjects(
        paged.PAGED_ATTENTION,
        paged_attention,
        bugs=[
            *softmax.BUGS,
            "NaN where no key is seen",
            "table as wide as the longest sequence",
            "the newest token is missed",
            "blocks taken to be consecutive",
            "last partial block dropped",
            "unused slots get a weight of zero",
            "KV heads interleaved",
            "at most 16 heads in a group",
            "parts merged by their mean",
            "k's scale for v",
            "divides by the scales",
            "the other fp8 format's bits",
            "strides ignored",
        ],
        variants=[*softmax.VARIANTS, "keys split in parts", "cache converted to q's dtype"],
    ),
]

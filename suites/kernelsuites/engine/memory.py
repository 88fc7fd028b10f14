"""Guard bands round tensors, and a known fill in fresh memory. It all works on a GPU too."""

from __future__ import annotations

import contextlib
import mmap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from kernelgrid import Unsupported
from kernelsuites.engine.layouts import INT32_RANGE

BAND_BYTES = 1 << 14  # a multiple of any alignment that an allocator gives
_ADDRESSABLE = ("cpu", "cuda", "xpu")  # elsewhere, a tensor need not be a piece of memory
_MOST_GUARDED = 4096  # allocations in one call. Each is kept until the call ends
_MOST_GUARDED_BYTES = 1 << 30
_MAP_NORESERVE = 0x4000  # Linux's; Python names it from 3.13 on

# The ops with which a wrapper gets the memory that its kernel then writes.
_UNSET = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"}
_SET = {
    *("zeros", "zeros_like", "new_zeros", "ones", "ones_like", "new_ones"),
    *("full", "full_like", "new_full", "clone", "_to_copy"),
}


@dataclass(frozen=True)
class Fill:
    """The bytes that a kernel finds round its inputs, and in memory that it allocates."""

    round_inputs: int
    fresh: int


NANS = Fill(0xFF, 0xFF)  # NaN in each float dtype, and -1 as an integer
# These show what NaN hides: a stray value in a maximum, and a copy from one band to another.
LARGE_NUMBERS = Fill(0x7B, 0x6D)
ZEROS = Fill(0, 0)


def can_guard(device: str | torch.device) -> bool:
    return torch.device(device).type in _ADDRESSABLE


def span(shape: Sequence[int], strides: Sequence[int]) -> int:
    """Count the elements from a tensor's first to its last, gaps included."""
    return 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))


def _view(memory: Tensor, like: Tensor, strides: Sequence[int], offset: int) -> Tensor:
    """Make a tensor whose storage is just these bytes, so that it looks like any other."""
    start = int(memory.storage_offset())
    storage = memory.untyped_storage()[start : start + len(memory)]
    tensor = torch.empty(0, dtype=like.dtype, device=memory.device)
    return tensor.set_(storage, offset, like.shape, strides)


class Block:
    """Memory for a tensor between two guard bands, all of it filled with one byte."""

    def __init__(
        self, like: Tensor, strides: Sequence[int], offset: int, device: Any, byte: int
    ) -> None:
        self._shape, self._strides, self._item = like.shape, strides, like.element_size()
        self._byte = byte
        self._start = BAND_BYTES + offset * self._item
        self._end = self._start + span(like.shape, strides) * self._item
        self.memory = torch.full((self._end + BAND_BYTES,), byte, dtype=torch.uint8, device=device)

    def view(self, like: Tensor) -> Tensor:
        offset = (self._start - BAND_BYTES) // self._item
        return _view(self.memory[BAND_BYTES : self._end], like, self._strides, offset)

    def trespass(self) -> str:
        """Say where something was written outside the tensor's own elements, if anything was."""
        changed = self.memory != self._byte
        byte_strides = [stride * self._item for stride in self._strides]
        changed.as_strided((*self._shape, self._item), (*byte_strides, 1), self._start).fill_(False)
        if not changed.view(torch.uint8).max():
            return ""
        places = {
            "past the end of": changed[self._end :],
            "before the start of": changed[: self._start],
            "between the elements of": changed[self._start : self._end],
        }
        where, part = next((where, part) for where, part in places.items() if part.any())
        count = int(part.view(-1, self._item).any(1).sum())
        return f"{count} element{'s' if count > 1 else ''} {where}"


def far_apart(like: Tensor, strides: Sequence[int]) -> Tensor:
    """Make a CPU tensor whose offsets pass int32. Only the pages that are touched use memory.

    As much again lies before it, so that an offset which wraps reads zeros, and does not crash.
    """
    before = INT32_RANGE * like.element_size()
    size = before + span(like.shape, strides) * like.element_size() + BAND_BYTES
    try:
        pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE)
    except OSError as error:
        raise Unsupported(f"cannot map {size >> 30} GiB of addresses: {error.strerror}") from None
    with contextlib.suppress(AttributeError, OSError):  # where there are no huge pages
        pages.madvise(mmap.MADV_NOHUGEPAGE)  # or each row that is touched could take 2 MiB
    return _view(torch.frombuffer(pages, dtype=torch.uint8)[before:], like, strides, 0)


class GuardedAllocator(TorchDispatchMode):
    """While this is active, each tensor that is allocated gets a Block."""

    supports_higher_order_operators = True

    def __init__(self, byte: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._byte = byte
        self._bytes = 0
        self.blocks: list[tuple[str, Block]] = []  # each with a description of its tensor

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True  # or torch.compile would quietly run its function eagerly

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if isinstance(func, torch._ops.OpOverload) and func.namespace not in ("aten", "prims"):
            return self._enter_custom_op(func, args, kwargs)
        result = func(*args, **kwargs)
        name = func.__name__.partition(".")[0]
        if name not in _UNSET | _SET or kwargs.get("pin_memory") or not self._can_move(result):
            return result
        block = Block(result, result.stride(), 0, result.device, self._byte)
        self.blocks.append((f"a {tuple(result.shape)} tensor from {name.strip('_')}()", block))
        self._bytes += len(block.memory)
        return block.view(result) if name in _UNSET else block.view(result).copy_(result)

    def _enter_custom_op(self, func: Any, args: Any, kwargs: Any) -> Any:
        """Stay active inside the op, since that is where it allocates."""
        tensors = [x for x in (*args, *kwargs.values()) if isinstance(x, Tensor)]
        if not tensors or not all(map(_is_plain, tensors)):
            return func(*args, **kwargs)
        backend = max(x.device.type.upper() for x in tensors)  # any accelerator sorts after CPU
        keys = torch._C.DispatchKeySet(getattr(torch._C.DispatchKey, backend))
        with self:
            return func.redispatch(keys, *args, **kwargs)

    def _can_move(self, x: Tensor) -> bool:
        # An empty tensor is often resized later, which a Block cannot be.
        if not _is_plain(x) or not x.numel() or len(self.blocks) >= _MOST_GUARDED:
            return False
        return self._bytes + x.untyped_storage().nbytes() <= _MOST_GUARDED_BYTES


def _is_plain(x: Tensor) -> bool:
    is_strided = x.layout == torch.strided and not x.is_quantized and not x.is_nested
    return type(x) in (Tensor, torch.nn.Parameter) and is_strided and can_guard(x.device)

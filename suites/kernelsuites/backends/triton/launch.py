"""The host's side of a launch, and the sizes of tiles."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
import triton
from torch import Tensor

from kernelgrid import Unsupported
from kernelsuites import triton_cpu

IS_INTERPRETED = triton_cpu.enable_if_interpreted(as_gpu=False)
_TILE_BYTES = 16 << 10  # so that a program's tiles fit the shared memory of sm80 and of gfx942


@dataclass(frozen=True)
class Launch:
    kernel: Any
    args: tuple[Any, ...]
    constants: dict[str, Any]
    options: dict[str, int]


_recordings: list[list[Launch]] = []


@contextlib.contextmanager
def recording() -> Iterator[list[Launch]]:
    """Collects launches instead of running them, so that they can be compiled for another chip."""
    _recordings.append([])
    try:
        yield _recordings[-1]
    finally:
        _recordings.pop()


def launch(kernel: Any, grid: tuple[int, ...], *args: Any, **constants: Any) -> None:
    options = {"num_warps": 4, "num_stages": 1}  # more stages would multiply the shared memory
    if _recordings:
        _recordings[-1].append(Launch(kernel, args, constants, options))
        return
    try:
        kernel[grid](*args, **constants, **options)
    except triton.OutOfResources as error:
        if error.name != "shared memory":
            raise
        needs = f"needs {error.required} bytes of shared memory, and this GPU has {error.limit}"
        raise Unsupported(needs) from None


def padded(size: int) -> int:
    """Round up to a size that `tl.arange` and `tl.dot` take."""
    return max(16, 1 << (size - 1).bit_length())


def tile_rows(x: Tensor) -> int:
    """Work out how many whole rows of `x` make a tile."""
    fitting = _TILE_BYTES // (padded(x.shape[-1]) * x.element_size())
    return 64 if IS_INTERPRETED else min(64, max(16, fitting))


def listed(mask: Tensor) -> tuple[Tensor, Tensor]:
    """Return how many entries each row has set, and its columns with the set ones first."""
    order = torch.argsort((~mask).to(torch.int8), dim=1, stable=True)
    return mask.sum(1, dtype=torch.int32), order.to(torch.int32).contiguous()

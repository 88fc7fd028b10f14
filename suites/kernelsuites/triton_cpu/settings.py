"""The plugin's variables, and the chips that it can pose as."""

from __future__ import annotations

import os
from collections.abc import Collection
from dataclasses import dataclass

from kernelgrid import Unsupported


class CannotStart(RuntimeError):
    """The plugin has a bad setting, or a Triton that it cannot work with."""


@dataclass(frozen=True)
class Chip:
    product: str
    backend: str  # Triton's name for the vendor
    arch: int | str
    capability: tuple[int, int]
    warp_size: int
    shared_memory: int  # bytes for one program


CHIPS = {
    "sm75": Chip("Tesla T4", "cuda", 75, (7, 5), 32, 64 << 10),
    "sm80": Chip("NVIDIA A100", "cuda", 80, (8, 0), 32, 163 << 10),
    "sm86": Chip("NVIDIA A10", "cuda", 86, (8, 6), 32, 99 << 10),
    "sm89": Chip("NVIDIA L4", "cuda", 89, (8, 9), 32, 99 << 10),
    "sm90": Chip("NVIDIA H100", "cuda", 90, (9, 0), 32, 227 << 10),
    "sm100": Chip("NVIDIA B200", "cuda", 100, (10, 0), 32, 227 << 10),
    "sm120": Chip("NVIDIA GeForce RTX 5090", "cuda", 120, (12, 0), 32, 99 << 10),
    "gfx90a": Chip("AMD Instinct MI250X", "hip", "gfx90a", (9, 0), 64, 64 << 10),
    "gfx942": Chip("AMD Instinct MI300X", "hip", "gfx942", (9, 4), 64, 64 << 10),
    "gfx950": Chip("AMD Instinct MI355X", "hip", "gfx950", (9, 5), 64, 160 << 10),
    "gfx1250": Chip("AMD gfx1250", "hip", "gfx1250", (12, 5), 32, 320 << 10),
}
# Far fewer than any chip has, since a persistent kernel starts a program for each.
MULTIPROCESSORS = 8


def chip_name() -> str:
    """The default has bfloat16 and fp8, and takes the branches for little shared memory."""
    return _chosen("KERNELGRID_TRITON_CHIP", CHIPS, "sm89")


def chip() -> Chip:
    return CHIPS[chip_name()]


def order() -> str:
    return _chosen("KERNELGRID_TRITON_ORDER", ("forward", "reverse"), "forward")


def bounds() -> str:
    return _chosen("KERNELGRID_TRITON_BOUNDS", ("tensor", "storage", "off"), "tensor")


def max_elements() -> int | None:
    variable = "KERNELGRID_TRITON_MAX_ELEMENTS"
    given = os.environ.get(variable, "").strip()
    if given and not given.replace("_", "").isdecimal():
        raise CannotStart(f"{variable} is {given!r}. Give a whole number, such as 100000.")
    return int(given.replace("_", "")) if given else None


def refuse_if_too_large(tensor: str, elements: int) -> None:
    limit = max_elements()
    if limit is not None and elements > limit:
        raise Unsupported(f"{tensor} has more than KERNELGRID_TRITON_MAX_ELEMENTS={limit}")


def summary() -> str:
    """Raises CannotStart if a variable has a bad value."""
    limit = "" if max_elements() is None else f", at most {max_elements()} elements"
    return f"chip {chip_name()}, order {order()}, bounds {bounds()}{limit}"


def _chosen(variable: str, choices: Collection[str], default: str) -> str:
    given = os.environ.get(variable, "").strip() or default
    value = given.lower().replace("_", "")  # as in sm_90
    if value not in choices:
        raise CannotStart(f"{variable} is {given!r}. Choose from: {', '.join(choices)}.")
    return value

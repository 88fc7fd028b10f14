"""Reads the options of `kernel_test`, and the variables that bear on it."""

from __future__ import annotations

import os
import zlib
from collections.abc import Iterable, Mapping
from typing import Any

import pytest
import torch

from kernelsuites.engine.layouts import LAYOUTS, checked_layouts
from kernelsuites.engine.precision import TF32, Precision, unit_of
from kernelsuites.engine.user.case import BadUse, Case
from kernelsuites.engine.user.drawing import float_dtype
from kernelsuites.triton_cpu import real_device


def one_or_more(given: Any) -> tuple[Any, ...]:
    """Take `"x"` for `["x"]`, as users will write it."""
    is_one = isinstance(given, str | Mapping) or not isinstance(given, Iterable)
    return (given,) if is_one else tuple(given)


def read_dtypes(dtypes: Any) -> list[torch.dtype]:
    found = list(dict.fromkeys(map(float_dtype, one_or_more(dtypes))))
    if not found:
        raise BadUse("dtypes is empty. Name one or more, or leave it out.")
    return found


def read_cases(entries: Any) -> list[Case]:
    return [Case.parse(entry) for entry in one_or_more(entries)]


def read_layouts(layouts: Any) -> tuple[tuple[str, ...], dict[str, tuple[str, ...]]]:
    """Return the layouts that the kernel takes, and those of each input that takes fewer."""
    if isinstance(layouts, Mapping):
        return tuple(LAYOUTS), {name: checked_layouts(some) for name, some in layouts.items()}
    return checked_layouts(LAYOUTS if layouts is None else layouts), {}


def read_precision(
    precision: Precision | Mapping[Any, Precision] | None, dtypes: Iterable[torch.dtype]
) -> dict[torch.dtype, float]:
    """Return the declared unit roundoff for each dtype that has one."""
    if precision is None:
        return {}
    if isinstance(precision, Mapping):
        return {float_dtype(dtype): unit_of(name) for dtype, name in precision.items()}
    if str(precision).lower() == TF32:  # it is a way to multiply float32, and nothing else
        return {torch.float32: unit_of(precision)}
    return dict.fromkeys(dtypes, unit_of(precision))


def read_count(name: str, value: object) -> int:
    if not str(value).strip().isdecimal():
        raise BadUse(f"{name} is {value!r}. Give a whole number, 0 or more.")
    return int(str(value))


def examples_wanted(default: int) -> int:
    return read_count("KERNELGRID_EXAMPLES", os.environ.get("KERNELGRID_EXAMPLES") or default)


def seed_wanted(config: pytest.Config) -> int:
    """Any text will do as a seed, such as a date or a commit."""
    text = os.environ.get("KERNELGRID_SEED") or config.getoption("hypothesis_seed", None) or "0"
    is_number = text.isdecimal() and int(text) < 1 << 32
    return int(text) if is_number else zlib.crc32(text.encode())


def device_wanted(given: str | torch.device | None) -> str:
    device = real_device(str(given or os.environ.get("KERNELGRID_DEVICE") or "cpu"))
    try:
        torch.empty(0, device=device)
    except (AssertionError, ImportError, RuntimeError) as error:
        raise BadUse(
            f"torch cannot put a tensor on {device!r}: {error}\n"
            "Give kernel_test another `device`, or none to take the column's."
        ) from None
    return device

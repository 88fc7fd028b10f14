"""Checks what `from_plain` has rebuilt from a file, since it takes texts and numbers on trust."""

from __future__ import annotations

import dataclasses
import functools
import math
import types
import typing
from collections.abc import Callable, Mapping
from typing import Any

_hints: Callable[[Any], dict[str, Any]] = functools.cache(typing.get_type_hints)


def check_type(kind: Any, value: Any) -> None:
    """Raises ValueError unless `value`, and all that is in it, is of the type `kind`."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if dataclasses.is_dataclass(kind):
        for name, hint in _hints(kind).items():
            check_type(hint, getattr(value, name))
    elif origin is types.UnionType:  # only ever `X | None`
        if value is not None:
            check_type(arguments[0], value)
    elif origin:
        for item in value.values() if isinstance(value, Mapping) else value:
            check_type(arguments[1 if isinstance(value, Mapping) else 0], item)
    elif not (_is_finite(value) if kind is float else isinstance(value, kind)):
        raise ValueError(f"{value!r:.40} is no {kind.__name__}")


def _is_finite(value: object) -> bool:
    return isinstance(value, int | float) and -math.inf < value < math.inf

"""Turns dataclasses into what JSON can hold, and back, with the standard library alone."""

from __future__ import annotations

import dataclasses
import enum
import functools
import types
import typing
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

T = TypeVar("T")


def to_plain(instance: Any) -> dict[str, Any]:
    """The fields that differ from their defaults. Give this to `json.dumps` as `default`."""
    kind: Any = type(instance)
    return {
        name: value
        for name, default in _defaults(kind)
        if (value := getattr(instance, name)) is not default and value != default
    }


def from_plain(kind: type[T], data: object) -> T:
    """Rebuild a value of the type `kind` from what `json.loads` gave."""
    return typing.cast(T, _reader(kind)(data))  # type: ignore[arg-type]


@functools.cache
def _defaults(kind: Any) -> list[tuple[str, object]]:
    return [(field.name, field.default) for field in dataclasses.fields(kind)]


@functools.cache
def _reader(kind: Any) -> Callable[[Any], Any]:
    if dataclasses.is_dataclass(kind):
        return _dataclass_reader(kind)
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is types.UnionType:  # only ever `X | None`
        read = _reader(arguments[0])
        return lambda data: None if data is None else read(data)
    if origin in (list, tuple):
        read = _reader(arguments[0])
        return lambda data: origin(map(read, data))
    if origin in (dict, Mapping):
        read = _reader(arguments[1])
        return lambda data: {key: read(value) for key, value in data.items()}
    return kind if issubclass(kind, enum.Enum) else _as_it_is


def _dataclass_reader(kind: Any) -> Callable[[Any], Any]:
    readers = {name: _reader(hint) for name, hint in typing.get_type_hints(kind).items()}
    converted = [(name, read) for name, read in readers.items() if read is not _as_it_is]

    def read_fields(data: Any) -> Any:
        return kind(**data | {name: read(data[name]) for name, read in converted if name in data})

    return read_fields


def _as_it_is(data: Any) -> Any:
    return data

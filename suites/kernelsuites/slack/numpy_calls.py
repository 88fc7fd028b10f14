"""Reads the arguments of NumPy's comparisons. Each reader is named for its function."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from kernelsuites.slack.pairs import Array, Pair


def unobserved() -> AbstractContextManager[object]:
    """Keep the audit's arithmetic from the test's `np.seterr`."""
    return np.errstate(all="ignore")


def allclose(
    a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False
) -> list[Pair]:
    first, second, *spread = np.broadcast_arrays(*map(_plain, (a, b, rtol, atol)))
    rtol, atol = (
        wide if np.ndim(given) else float(given)
        for given, wide in zip((rtol, atol), spread, strict=True)
    )
    has_integers = first.dtype.kind in "biu" and second.dtype.kind in "biu"
    return [Pair(first, second, rtol, atol, equal_nan, _widen, has_integers)]


isclose = allclose


def assert_allclose(
    actual: Any,
    desired: Any,
    rtol: Any = 1e-7,
    atol: Any = 0,
    equal_nan: bool = True,
    *_: Any,
    **__: Any,
) -> list[Pair]:
    return allclose(actual, desired, rtol, atol, equal_nan)


def assert_almost_equal(
    actual: Any, desired: Any, decimal: int = 7, *_: Any, **__: Any
) -> list[Pair]:
    return allclose(actual, desired, 0, 1.5 * 10.0**-decimal, equal_nan=True)


def assert_array_almost_equal(
    actual: Any = None, desired: Any = None, decimal: int = 6, *_: Any, **others: Any
) -> list[Pair]:
    # NumPy 1 calls them x and y.
    return assert_almost_equal(others.get("x", actual), others.get("y", desired), decimal)


def _plain(value: Any) -> Array:
    # Such an array may have units, or compute its values as they are read.
    usual = np.ndarray.__array_function__
    if getattr(type(value), "__array_function__", usual) is not usual:
        raise TypeError("it has a comparison of its own")
    if np.ma.is_masked(value):
        raise TypeError("some elements were not compared")
    return np.asarray(value)


def _widen(array: Array) -> Array:
    return np.atleast_1d(array).astype(np.complex128 if array.dtype.kind == "c" else np.float64)

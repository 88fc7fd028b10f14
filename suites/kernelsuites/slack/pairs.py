"""Measures two arrays against their tolerance, as they are and with a fault in the output.

It uses only what tensors and NumPy's arrays have in common, so either library is enough.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from kernelgrid.model.weakness import Fault

Array = Any
Index = tuple[int | slice, ...]

_PIECE = 1 << 17  # elements at a time, which bounds the memory
_SCALE = 1.05


@dataclass(frozen=True)
class Pair:
    """Two arrays of one shape. They are close if |first - second| <= atol + rtol * |second|."""

    first: Array
    second: Array
    rtol: float | Array  # an array has their shape
    atol: float | Array
    equal_nan: bool
    widen: Callable[[Array], Array]  # to double precision on the CPU, with at least one axis
    has_integers: bool = False
    last_row: Pair | None = None  # where that is not the arrays' own, as for sparse values

    @property
    def size(self) -> int:
        return math.prod(self.first.shape)


def share_used(pair: Pair) -> float:
    """The largest share of its tolerance that any element uses."""
    return max(_share(piece, piece.first, piece.second) for piece in _pieces(pair))


def changes_answer(pair: Pair, fault: Fault, is_swapped: bool) -> bool:
    """Whether the fault makes the right answer wrong. Zeros for zeros do not."""
    for piece in _pieces(_reach(pair, fault)):
        right = piece.first if is_swapped else piece.second
        if not _same(_spoil(right, fault, pair), right, equal_nan=True).all():
            return True
    return False


def would_pass(pair: Pair, fault: Fault, is_swapped: bool) -> bool:
    """Whether the elements that the fault reaches would be close with it."""
    for piece in _pieces(_reach(pair, fault)):
        if is_swapped:
            share = _share(piece, piece.first, _spoil(piece.second, fault, pair))
        else:
            share = _share(piece, _spoil(piece.first, fault, pair), piece.second)
        if share > 1:
            return False
    return True


def _reach(pair: Pair, fault: Fault) -> Pair:
    """The part that the fault changes. The rows of a vector are its elements."""
    axes = len(pair.first.shape)
    if fault is not Fault.LAST_ROW or not axes:
        return pair
    return pair.last_row or _part(pair, (-1,) * max(1, axes - 1))


def _spoil(values: Array, fault: Fault, pair: Pair) -> Array:
    scaled = values * _SCALE
    if fault is Fault.SCALE:
        return scaled.round() if pair.has_integers else scaled
    scaled[...] = 0  # a product with 0 would keep NaN
    return scaled


def _share(piece: Pair, first: Array, second: Array) -> float:
    shares = abs(first - second) / (piece.atol + piece.rtol * abs(second))
    largest = float(shares.max())
    if math.isnan(largest):  # from 0 / 0, or from values that are not finite
        shares[_same(first, second, equal_nan=piece.equal_nan)] = 0
        largest = float(shares.max())
    return math.inf if math.isnan(largest) else largest


def _same(first: Array, second: Array, *, equal_nan: bool) -> Array:
    same = first == second
    return same | ((first != first) & (second != second)) if equal_nan else same


def _pieces(pair: Pair) -> Iterator[Pair]:
    for index in _indices(pair.first.shape):
        yield _each_array(_part(pair, index), pair.widen)


def _indices(shape: Sequence[int]) -> Iterator[Index]:
    """Cut by slicing alone, since flattening would copy an array that is not contiguous."""
    if math.prod(shape) <= _PIECE:
        yield ()
        return
    axis = next(axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= _PIECE)
    step = _PIECE // math.prod(shape[axis + 1 :])
    for outer in itertools.product(*map(range, shape[:axis])):
        for start in range(0, shape[axis], step):
            yield (*outer, slice(start, start + step))


def _part(pair: Pair, index: Index) -> Pair:
    return _each_array(pair, lambda array: array[(*index, ...)]) if index else pair


def _each_array(pair: Pair, change: Callable[[Array], Array]) -> Pair:
    rtol, atol = (tol if type(tol) is float else change(tol) for tol in (pair.rtol, pair.atol))
    return replace(pair, first=change(pair.first), second=change(pair.second), rtol=rtol, atol=atol)

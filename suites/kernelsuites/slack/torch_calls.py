"""Reads the arguments of torch's comparisons. Each reader is named for its function."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.testing._comparison import default_tolerances

from kernelsuites.slack.pairs import Pair

_NUMBER_DTYPES = {int: torch.int64, float: torch.float64, complex: torch.complex128}
_ASSERT_ALLCLOSE_DEFAULTS = {
    torch.float16: (1e-3, 1e-3),
    torch.float32: (1e-4, 1e-5),
    torch.float64: (1e-5, 1e-8),
}


@contextlib.contextmanager
def unobserved() -> Iterator[None]:
    """Keep the audit's arithmetic from the test's modes, such as one that counts operations."""
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch(), torch.no_grad():
        yield


def allclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> list[Pair]:
    first, second = _plain(input), _plain(other)
    has_integers = not any(
        one.is_floating_point() or one.is_complex() or one.is_quantized for one in (first, second)
    )
    pair = Pair(first, second, float(rtol), float(atol), equal_nan, _widen, has_integers)
    if first.layout == second.layout != torch.strided:
        return [_stored_values(pair)]
    first, second = first.to_dense(), second.to_dense()  # as torch does, if only one is sparse
    if first.shape != second.shape:
        first, second = torch.broadcast_tensors(first, second)
    return [replace(pair, first=first, second=second)]


isclose = allclose


def assert_close(
    actual: Any,
    expected: Any,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    **_: Any,
) -> list[Pair]:
    pairs = []
    for first, second in _leaves(actual, expected):
        if first.shape != second.shape:
            raise ValueError("their values were not compared")
        if rtol is None or atol is None:
            pairs += allclose(first, second, *default_tolerances(first, second), equal_nan)
        else:
            pairs += allclose(first, second, rtol, atol, equal_nan)
    return pairs


def assert_allclose(
    actual: Any,
    expected: Any,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = True,
    msg: str = "",
) -> list[Pair]:
    first = torch.as_tensor(actual)
    second = expected if isinstance(expected, Tensor) else torch.tensor(expected, dtype=first.dtype)
    if rtol is None and atol is None:
        rtol, atol = default_tolerances(first, second, dtype_precisions=_ASSERT_ALLCLOSE_DEFAULTS)
    return assert_close(first, second, rtol=rtol, atol=atol, equal_nan=equal_nan)


def _leaves(actual: Any, expected: Any) -> Iterator[tuple[Tensor, Tensor]]:
    if isinstance(actual, Mapping):
        for key in actual:
            yield from _leaves(actual[key], expected[key])
    elif isinstance(actual, Sequence) and not isinstance(actual, str):
        for first, second in zip(actual, expected, strict=True):
            yield from _leaves(first, second)
    elif actual is not None:
        yield _as_tensor(actual), _as_tensor(expected)


def _as_tensor(value: Any) -> Tensor:
    if isinstance(value, Tensor):
        return value
    return torch.as_tensor(value, dtype=_NUMBER_DTYPES.get(type(value)))


def _plain(tensor: Tensor) -> Tensor:
    # Reading a part of a distributed tensor, for one, could wait for other processes.
    if type(tensor).__torch_dispatch__ is not Tensor.__torch_dispatch__ or tensor.is_meta:
        raise TypeError("it does not hold its own values")
    if torch._C._is_tracing() or (tensor.is_cuda and torch.cuda.is_current_stream_capturing()):
        raise RuntimeError("reading it would become part of a graph")
    tensor = tensor.detach()
    # A device that compiles its operations would do so for each piece.
    return tensor if tensor.is_cuda else tensor.cpu()


def _stored_values(sparse: Pair) -> Pair:
    """torch requires sparse tensors to have the same indices, and compares their values."""
    tensors = (sparse.first, sparse.second)
    first, second = ((one.coalesce() if one.is_sparse else one).values() for one in tensors)
    if first.shape != second.shape:
        raise ValueError("their values were not compared")
    values = replace(sparse, first=first, second=second)
    if not values.size:
        return values
    rows = replace(sparse, first=_last_row(sparse.first), second=_last_row(sparse.second))
    return replace(values, last_row=rows)


def _last_row(sparse: Tensor) -> Tensor:
    row = sparse.to_sparse()
    for _ in range(max(1, sparse.ndim - 1)):
        row = row[-1]
    return row.to_dense()


def _widen(piece: Tensor) -> Tensor:
    piece = piece.cpu()  # first, so that the device's memory is not used
    if piece.is_quantized:
        piece = piece.dequantize()
    return piece.to(torch.complex128 if piece.is_complex() else torch.float64).reshape(-1)

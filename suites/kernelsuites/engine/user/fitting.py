"""Makes a case small enough for the bound on memory."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode

from kernelsuites.engine import trees
from kernelsuites.engine.calls import Call
from kernelsuites.engine.expectation import on_the_cpu
from kernelsuites.engine.user.case import Case
from kernelsuites.engine.user.drawing import Axis, Draw, TooLarge
from kernelsuites.engine.user.subject import Subject

# In elements: of all inputs, and of any one tensor that the reference makes.
_USUAL = (1 << 16, 1 << 20)
_UTMOST = (1 << 24, 1 << 24)  # where nothing smaller reaches the end of an axis
_LONG_AXIS = 512  # below this, no reference makes anything huge of usual inputs


@dataclass(frozen=True)
class Sample:
    """A case with nothing left open, and what `inputs` made of it."""

    case: Case
    axes: dict[str, Axis]
    forms: dict[trees.Path, Tensor]  # each input tensor, without its values
    names: tuple[str, ...]  # of the inputs
    drawn: tuple[str, ...]  # for each `draw.tensor`, the input that it is, or ""


def sample(
    subject: Subject, case: Case, draw: Draw | None = None, room: float = math.inf
) -> Sample:
    """Raises TooLarge if the reference would make a tensor of more than `room` elements."""
    draw = draw or Draw(case, subject.dtype)
    call = subject.call_for(case, draw)
    if room < math.inf and any(max(x.shape, default=0) > _LONG_AXIS for x in call.tensors):
        _try_within(subject.reference, call, room)
    forms = {path: _form(x) for path, x in call.by_path.items()}
    names = {x.data_ptr(): call.name_of(path) for path, x in call.by_path.items() if _is_dense(x)}
    drawn = tuple(names.get(x.data_ptr(), "") for x in draw.tensors)
    return Sample(replace(case, picks=draw.picks), draw.axes, forms, tuple(call.kwargs), drawn)


def fitted(
    subject: Subject, case: Case, pinned: str = "", pick: Callable[[Axis], Any] | None = None
) -> Sample:
    """Halve the largest size but `pinned` until the case fits. Raises TooLarge if it cannot."""
    for (inputs, room), least in ((_USUAL, 2), (_UTMOST, 0)):
        while True:
            draw = Draw(case, subject.dtype, inputs, pick)
            with contextlib.suppress(TooLarge):
                return sample(subject, case, draw, room)
            case = case.with_picks(draw.picks)
            free = [
                name
                for name, axis in draw.axes.items()
                if axis.is_size
                and name != pinned
                and draw.picks[name] > max(least, axis.options[0])
            ]
            if not free:
                break
            largest = max(free, key=draw.picks.__getitem__)
            case = case.with_picks({largest: max(least, draw.picks[largest] // 2)})
    raise TooLarge(f"{case} needs a tensor of over {_UTMOST[1]:,} elements")


def _is_dense(x: Tensor) -> bool:
    return x.layout == torch.strided


def _form(x: Tensor) -> Tensor:
    strides = x.stride() if _is_dense(x) else [0] * x.ndim
    return torch.empty_strided(x.shape, strides, dtype=x.dtype, device="meta")


def _try_within(reference: Callable[..., Any], call: Call, room: float) -> None:
    try:
        with on_the_cpu(), sdpa_kernel(SDPBackend.MATH), _Bounded(room):
            call.map(Tensor.clone).to(reference)
    except TooLarge:
        raise
    except Exception:  # the check itself will meet this again, and explain it
        return


class _Bounded(TorchDispatchMode):
    """Works out the size of each op's result before it runs."""

    def __init__(self, room: float) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._room = room

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        call = Call(*args, **kwargs)
        sizes = [x.numel() for x in call.tensors]
        may_grow = not func.is_view and (not sizes or math.prod(sizes) > self._room)
        if may_grow and _elements_made(func, call) > max([self._room, *sizes]):
            raise TooLarge
        return func(*args, **kwargs)


def _elements_made(op: Any, call: Call) -> int:
    call = call.map(_form)
    if "device" in call.kwargs:
        call.kwargs["device"] = "meta"
    try:
        results = trees.leaves(call.to(op)).values()
    except (NotImplementedError, RuntimeError):  # its size depends on values
        return 0
    return max((x.numel() for x in results if isinstance(x, Tensor)), default=0)

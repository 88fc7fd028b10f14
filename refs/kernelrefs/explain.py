"""Says what is wrong with an output: the worst element, and the pattern if there is one."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from torch.nn.functional import adaptive_max_pool2d

from kernelrefs.budget import Verdict

MAP_SHAPE = (16, 32)
_TILES = (512, 256, 128, 64, 32, 16, 8)


def explain(output: Tensor, reference: Tensor, verdict: Verdict, axes: Sequence[str] = ()) -> str:
    """Describe how `output` is wrong. `axes` names the last axes, in the singular."""
    output = output.double()
    axes = _axis_names(output, axes)
    clause, used = max(verdict.shares.items(), key=lambda share: share[1])
    worst = torch.unravel_index(verdict.elements.argmax(), verdict.elements.shape)
    headline = f"{used:.3g} times the error budget ({clause})"
    if math.isinf(used):
        headline = "NaN or Inf in the wrong places"
    wrong = verdict.elements > 1
    patterns = "; ".join(_patterns(output, reference, wrong, axes))
    if patterns:
        headline += f": {patterns}"
    return (
        f"{headline}\n"
        f"worst element, at {_position(axes, worst)}: "
        f"got {float(output[worst]):.8g}, expected {float(reference[worst]):.8g}\n"
        f"{int(wrong.sum())} of {output.numel()} elements are over their limit"
    )


def explain_mismatch(headline: str, output: Tensor, reference: Tensor, wrong: Tensor) -> str:
    """Describe where an output that should be exact is `wrong`."""
    axes = _axis_names(output, ())
    places = (_place(_along(wrong, axis), name) for axis, name in enumerate(axes[: output.ndim]))
    if patterns := "; ".join(filter(None, places)):
        headline += f": {patterns}"
    first = torch.unravel_index(wrong.byte().argmax(), wrong.shape)
    return (
        f"{headline}\n"
        f"first, at {_position(axes, first)}: "
        f"got {output[first].item()}, expected {reference[first].item()}\n"
        f"{int(wrong.sum())} of {output.numel()} elements differ"
    )


def _axis_names(output: Tensor, last: Sequence[str]) -> list[str]:
    axes = list(last or ("row", "column")[-output.ndim :])
    return [f"axis-{i} slice" for i in range(output.ndim - len(axes))] + axes


def _position(axes: Sequence[str], index: Sequence[Tensor]) -> str:
    place = ", ".join(f"{axis} {int(i)}" for axis, i in zip(axes, index, strict=False))
    return place or "the only place"


def _patterns(output: Tensor, reference: Tensor, wrong: Tensor, axes: list[str]) -> Iterator[str]:
    """Yield a phrase for each pattern that the `wrong` elements make."""
    for name, test in (("NaN", torch.isnan), ("infinite", torch.isinf)):
        unexpected = int((test(output) & ~test(reference)).sum())
        if unexpected:
            yield f"1 element is {name}" if unexpected == 1 else f"{unexpected} elements are {name}"
        missing = int((test(reference) & ~test(output)).sum())
        if missing:
            yield f"{missing} element{'s' if missing > 1 else ''} should be {name}"
    if not output.any():
        yield "everything is zero"
        return
    for axis, name in enumerate(axes[: output.ndim]):
        is_zero = ~_along(output != 0, axis) & _along(wrong, axis)
        zeros = _span(is_zero, name)
        if zeros:
            yield f"{zeros} {'is' if is_zero.sum() == 1 else 'are'} zero"
            if not (_along(wrong, axis) & ~is_zero).any():
                return
    places = [_place(_along(wrong, axis), name) for axis, name in enumerate(axes[: output.ndim])]
    finite = output.isfinite() & reference.isfinite()
    shape = _error_shape(output.where(finite, 0), reference.where(finite, 0), axes)
    if not shape.startswith("everything"):
        yield from filter(None, places)
    if shape:
        yield shape


def _error_shape(output: Tensor, reference: Tensor, axes: list[str]) -> str:
    """Describe a scaling or a shift that accounts for nearly all of the error, if one does."""
    error = output - reference
    if error.numel() < 16 or not reference.any():
        return ""
    rest = 0.3 * error.norm()
    gain = float((output * reference).sum() / reference.square().sum())
    # An output that is mostly zeros is near the reference times 0, but is no scaling of it.
    if (output - gain * reference).norm() < min(rest, 0.3 * output.norm()):
        digits = max(2, 1 - math.floor(math.log10(abs(gain - 1))))
        return f"everything is scaled by {gain:.{digits}f}"
    if (error - error.mean()).norm() < rest:
        return f"everything is off by {float(error.mean()):.3g}"
    for axis, name in enumerate(axes[: error.ndim]):
        slices = error.movedim(axis, 0).reshape(error.shape[axis], -1)
        if slices.shape[1] >= 16 and (slices - slices.mean(1, keepdim=True)).norm() < rest:
            return f"each {name} is off by a constant"
    return ""


def _along(mask: Tensor, axis: int) -> Tensor:
    """Tell, for each index of `axis`, whether any element there is set."""
    return mask.movedim(axis, 0).reshape(mask.shape[axis], -1).any(1)


def _span(mask: Tensor, name: str) -> str:
    """Put the set indices in words, if they are one run or only a few."""
    indices = mask.nonzero().flatten().tolist()
    if len(indices) == 1:
        return f"{name} {indices[0]}"
    plural = f"{name}es" if name.endswith("ch") else f"{name}s"
    if indices and indices[-1] - indices[0] + 1 == len(indices):
        return f"{plural} {indices[0]} to {indices[-1]}"
    return f"{plural} {', '.join(map(str, indices))}" if 0 < len(indices) <= 4 else ""


def _place(wrong: Tensor, name: str) -> str:
    """Say which part of one axis is wrong, if it is only a part."""
    span = _span(wrong, name)
    if wrong.all() or not span:
        return ""
    first = int(wrong.nonzero()[0])
    length = len(wrong)
    starts_last_tile = any(first == length - length % tile for tile in _TILES)
    if first > 0 and starts_last_tile and wrong[first:].all():
        return f"only the last partial tile ({span})"
    return f"{span} only"


def error_map(verdict: Verdict) -> str:
    """Draw a coarse picture: rows of digits, joined by "/". The last axis runs across.

    0 is under half of the limit, 1 is within it, and each further digit is four times as much.
    """
    elements = verdict.elements[None]
    grid = elements.reshape(1, -1, elements.shape[-1]).clamp(max=1e30)
    shape = (min(MAP_SHAPE[0], grid.shape[1]), min(MAP_SHAPE[1], grid.shape[2]))
    worst = adaptive_max_pool2d(grid, shape)[0]
    digits = (worst.log2() / 2).ceil().add(1).clamp(1, 9).where(worst >= 0.5, 0).int()
    return "/".join("".join(map(str, row)) for row in digits.tolist())

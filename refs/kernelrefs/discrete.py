"""Rules for outputs that jump: indices, masks, counts and quantised values.

Each must be exact, except where rounding could have tipped it. A rule returns what is wrong, or "".
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from kernelrefs.budget import ELEMENT_NOISE, OVERALL_NOISE
from kernelrefs.explain import explain_mismatch


def differs(a: Tensor, b: Tensor) -> Tensor:
    """Compare by value, where 0 is -0 and NaN is NaN."""
    if not a.is_floating_point():
        return a.long() != b.long()
    a, b = a.float(), b.float()
    return (a != b) & ~(a.isnan() & b.isnan())


def _rank(x: Tensor) -> Tensor:
    """Number the values of a dtype in order, so that neighbours differ by one."""
    if not x.is_floating_point():
        return x.long()
    code = x.view(torch.uint8).long()
    return torch.where(x.float().signbit(), -(code & 0x7F), code)


def complain_of_steps(
    output: Tensor, reference: Tensor, rounded: Sequence[Tensor], shaken: Sequence[Tensor]
) -> str:
    """Judge an output by what rounding does to the reference.

    `shaken` are results with several times a kernel's rounding: they show which elements are near
    a boundary. `rounded` are results with about a kernel's rounding: they show how many cross it.
    """
    changed = differs(output, reference)
    if reference.is_floating_point():  # as in the budget, two subnormals count as equal
        largest = output.float().abs().maximum(reference.float().abs())
        changed &= ~(largest < torch.finfo(reference.dtype).smallest_normal)
    got, exact = _rank(output), _rank(reference)
    lowest, highest, is_seen = exact, exact, torch.zeros_like(changed)
    for other in map(_rank, (*rounded, *shaken)):
        lowest, highest = lowest.minimum(other), highest.maximum(other)
        is_seen |= got == other
    is_excused = ((got - exact).abs() == 1) & (lowest <= got) & (got <= highest)
    is_quantised = reference.dtype.itemsize == 1 and reference.dtype.is_signed
    if not is_quantised:  # packed nibbles and indices jump further than one step
        is_excused |= is_seen
    if (wrong := changed & ~is_excused).any():
        headline = "differs where no tie or rounding explains it"
        return explain_mismatch(headline, output, reference, wrong)

    usual = max(int(differs(other, reference).sum()) for other in rounded)
    most = math.ceil(OVERALL_NOISE * usual + 4 * math.sqrt(usual + 1))
    if changed.sum() > most:
        headline = f"is rounded the other way too often (rounding explains up to {most} elements)"
        return explain_mismatch(headline, output, reference, changed)
    return ""


@dataclass(frozen=True)
class Selection:
    """A call such as argmax, topk or sort, as the float64 reference made it."""

    scores: Tensor
    axis: int
    indices: Tensor  # with `axis` kept
    is_ordered: bool

    def _shaped(self, output: Tensor) -> Tensor:
        shape = list(self.indices.shape)
        shape[self.axis] = -1
        return output.long().reshape(shape)

    def gave(self, reference: Tensor) -> bool:
        """Tell whether `reference` is these indices, or the first few of each row."""
        rows = self.indices.numel() // max(1, self.indices.shape[self.axis])
        if not 0 < reference.numel() <= self.indices.numel() or reference.numel() % rows:
            return False
        first = self.indices.narrow(self.axis, 0, reference.numel() // rows)
        return torch.equal(self._shaped(reference), first)

    def complain(self, output: Tensor, reference: Tensor, baseline: Tensor, noise: Tensor) -> str:
        """Accept the baseline's indices too, and any whose scores tie, give or take `noise`."""
        got, exact = self._shaped(output), self._shaped(reference)
        within = got.clamp(0, self.scores.shape[self.axis] - 1)
        is_outside = got != within
        in_order, order = got.sort(self.axis)
        repeats = in_order.diff(dim=self.axis, prepend=in_order.narrow(self.axis, 0, 1) - 1) == 0
        scores = self.scores.double()
        if not self.is_ordered:
            within, exact = (
                x.gather(self.axis, scores.gather(self.axis, x).argsort(self.axis))
                for x in (within, exact)
            )
        picked, best = scores.gather(self.axis, within), scores.gather(self.axis, exact)
        slack = torch.hypot(noise.gather(self.axis, within), noise.gather(self.axis, exact))
        is_tie = (picked == best) | ((picked - best).abs() <= ELEMENT_NOISE * slack)
        is_tie |= picked.isnan() & best.isnan()
        is_tie |= got == self._shaped(baseline)
        faults = {
            "holds an index that is out of range": is_outside,
            "holds an index twice": repeats.scatter(self.axis, order, repeats),
            "picks other elements, which do not tie with the right ones": ~is_tie,
        }
        for headline, wrong in faults.items():
            if wrong.any():
                return explain_mismatch(headline, output, reference, wrong.reshape(output.shape))
        return ""

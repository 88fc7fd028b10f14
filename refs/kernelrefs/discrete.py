"""Rules for outputs that jump: indices, masks, counts and quantised values.

Each must be exact, except where rounding could have tipped it. A rule returns what is wrong, or "".
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable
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


def _rank(x: Tensor, places: Tensor) -> Tensor:
    """Number the values at these flat indices, so that neighbours in their dtype differ by one."""
    if not x.is_floating_point():
        return x.flatten()[places].long()
    bits = x.flatten().view(torch.uint8)[places]
    code = bits.long()
    return torch.where(bits.view(x.dtype).float().signbit(), -(code & 0x7F), code)


def complain_of_steps(
    output: Tensor, reference: Tensor, rounded: Iterable[Tensor], shaken: Iterable[Tensor]
) -> str:
    """Judge an output by what rounding does to the reference.

    `shaken` are results with several times a kernel's rounding: they show which elements are near
    a boundary. `rounded` are results with about a kernel's rounding: they show how many cross it.
    A further result can only excuse more, so each is read only while something is unexplained.
    """
    changed = differs(output, reference)
    if reference.is_floating_point():  # as in the budget, two subnormals count as equal
        largest = output.float().abs().maximum(reference.float().abs())
        changed &= ~(largest < torch.finfo(reference.dtype).smallest_normal)
    rounded, rounded_again = itertools.tee(rounded)
    wrong = _unexplained(changed, output, reference, itertools.chain(shaken, rounded))
    if wrong.any():
        headline = "differs where no tie or rounding explains it"
        return explain_mismatch(headline, output, reference, wrong)

    most, count = 0, int(changed.count_nonzero())
    for other in rounded_again:
        usual = int(differs(other, reference).count_nonzero())
        most = max(most, math.ceil(OVERALL_NOISE * usual + 4 * math.sqrt(usual + 1)))
        if count <= most:
            return ""
    headline = f"is rounded the other way too often (rounding explains up to {most} elements)"
    return explain_mismatch(headline, output, reference, changed)


def _unexplained(
    changed: Tensor, output: Tensor, reference: Tensor, others: Iterable[Tensor]
) -> Tensor:
    """Mark the `changed` elements that none of the `others` has moved as far, in the same way."""
    places = changed.flatten().nonzero()[:, 0]
    is_quantised = reference.dtype.itemsize == 1 and reference.dtype.is_signed
    for other in others:
        got, exact, moved = (_rank(x, places) for x in (output, reference, other))
        is_excused = ((got - exact).abs() == 1) & ((moved - exact).sign() == got - exact)
        if not is_quantised:  # packed nibbles and indices jump further than one step
            is_excused |= got == moved
        places = places[~is_excused]
        if not len(places):
            break
    wrong = torch.zeros(changed.numel(), dtype=torch.bool)
    return wrong.index_fill_(0, places, True).reshape(changed.shape)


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

"""Judges a suite's outputs that have no error budget: 8-bit codes, copies, and None."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from kernelrefs.budget import is_rounded
from kernelrefs.explain import explain_mismatch
from kernelsuites.engine.calls import Call
from kernelsuites.engine.expectation import Expectation, Named
from kernelsuites.engine.judging import check_form
from kernelsuites.engine.staging import same_bits


class Exact:
    """What the output `name` of one call must be. `reference` returns only that output."""

    def __init__(
        self, name: str, reference: Callable[..., Tensor], call: Call, precision: float
    ) -> None:
        self._name = name
        self._expected = call.to(reference)
        self._steps = None
        # Rounding may tip a code by one step.
        if self._expected is not None and not is_rounded(self._expected.dtype):

            def named(*args: Any, **kwargs: Any) -> Named:
                return Named({name: reference(*args, **kwargs)})

            self._steps = Expectation(named, call, precision)

    def complain(self, output: Any) -> str:
        """Say what is wrong with `output`, if anything is. Raises Malformed."""
        __tracebackhide__ = True
        if self._expected is None:  # such as the gradient of a bias that is None
            return "" if output is None else "must be None for these arguments"
        check_form(self._name, output, self._expected.shape, self._expected.dtype)
        if self._steps:
            return self._steps.judge({self._name: output}).findings[self._name].complaint
        if same_bits(output, self._expected):
            return ""
        wrong = (_bytes(output) != _bytes(self._expected)).any(-1)
        return explain_mismatch("is not an exact copy", output, self._expected, wrong)


def _bytes(x: Tensor) -> Tensor:
    """Spread each element's bytes along a new last axis."""
    return x.contiguous().flatten().view(torch.uint8).reshape(*x.shape, -1)

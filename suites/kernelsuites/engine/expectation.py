"""What a user's reference says that the outputs of one call should be."""

from __future__ import annotations

import copy
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any, TypeGuard

import numpy as np
import torch
from torch import Tensor

from kernelgrid import Unsupported
from kernelrefs import discrete
from kernelrefs.budget import (
    ELEMENT_NOISE,
    FINEST_UNIT,
    Budget,
    Roundoff,
    coarsest_unit,
    is_rounded,
    least_mask,
    scale_of,
)
from kernelsuites.engine import trees
from kernelsuites.engine.calls import Call
from kernelsuites.engine.judging import (
    Finding,
    Judgement,
    Malformed,
    check_form,
    check_names,
    worse_of,
)
from kernelsuites.engine.opinions import judge_rounded, spread_of
from kernelsuites.engine.widening import run_in_float64, wide_dtype, widened_copy
from kernelsuites.engine.wobble import rms, wobbled_results

_SMALL_CALL = 1 << 16  # elements of input. Up to here, more runs for a second opinion cost little
_SHAKE = 6  # times a kernel's rounding: enough to tip each element that a kernel can tip
_FEW_OUTPUTS = 256  # elements. So few need those runs, to tell their noise
_OTHER_DTYPE = ". If that is meant, make the reference compute in that dtype, as with x.float()."

_Run = tuple[dict[str, Any], list[discrete.Selection]]


class BadReference(TypeError):
    """The reference cannot say what the outputs should be."""


class Named(dict[str, Any]):
    """A result whose parts already have names, such as "gradient of x"."""


def named_outputs(result: Any) -> dict[str, Any]:
    """Flatten a result, and name its leaves: "output", "output 1", "output 'mean'"."""
    outputs = {}
    for name, part in (result if isinstance(result, Named) else {"output": result}).items():
        if isinstance(part, tuple | list) and len(part) == 1:
            part = part[0]
        for path, leaf in trees.leaves(part).items():
            outputs[" ".join([name, *map(repr, path)])] = leaf
    return outputs


def _as_tensor(leaf: Any, dtype: torch.dtype) -> Any:
    """Convert arrays and numbers. A Python float has no dtype of its own, and gets `dtype`."""
    if trees.is_array(leaf) or isinstance(leaf, np.number | np.bool_):
        return trees.from_array(leaf)
    if isinstance(leaf, int | float):
        is_float = isinstance(leaf, float)
        return torch.tensor(leaf, dtype=dtype if is_float == dtype.is_floating_point else None)
    if isinstance(leaf, Tensor):
        return leaf.detach().cpu().to_dense().resolve_conj()
    return leaf


def _named_tensors(result: Any, dtype: torch.dtype) -> dict[str, Any]:
    return {name: _as_tensor(leaf, dtype) for name, leaf in named_outputs(result).items()}


def _is_rounded_real(leaf: Any) -> TypeGuard[Tensor]:
    return isinstance(leaf, Tensor) and is_rounded(leaf.dtype) and not leaf.is_complex()


def _as_real(x: Tensor) -> Tensor:
    """Put the real and the imaginary part of each element side by side."""
    return torch.view_as_real(torch.atleast_1d(x)).flatten(-2) if x.is_complex() else x


class Expectation:
    """Runs `function` on the CPU, in the inputs' own dtypes and in float64, and judges by that.

    `declared` is the unit roundoff of a declared precision.
    """

    def __init__(self, function: Callable[..., Any], call: Call, declared: float = 0) -> None:
        __tracebackhide__ = True
        if isinstance(function, torch.nn.Module):
            function = copy.deepcopy(function).cpu()  # a call may change its buffers
        self._function = function
        self._call = call.map(lambda x: x.detach().cpu())
        self._declared = declared
        self._wobbled: dict[tuple[float, float], Iterator[_Run]] = {}
        dtypes = [x.dtype for x in self._call.tensors if is_rounded(x.dtype)]
        self._dtype = max(dtypes, key=lambda d: torch.finfo(d).eps, default=torch.float32).to_real()

        baseline = run_reference(function, self._call.map(Tensor.clone))
        self._baseline = _named_tensors(baseline, self._dtype)
        try:
            result, self._selections = run_in_float64(function, self._call.map(widened_copy))
        except Exception as error:
            raise BadReference(
                f"the reference raised in float64, though not in its inputs' dtypes: {error!r}. "
                "Write it with ops that take any floating-point dtype."
            ) from error
        self._exact = self._named_in_float64(result)
        self._tensors = {name: x for name, x in self._baseline.items() if isinstance(x, Tensor)}
        self._check_reference()

    def _named_in_float64(self, result: Any) -> dict[str, Any]:
        """A mask of `finfo(x.dtype).min` means the limit of the kernel's dtype, not float64's."""
        outputs = _named_tensors(result, torch.float64)
        for name, wide in outputs.items():
            narrow = self._baseline.get(name)
            if _is_rounded_real(wide) and _is_rounded_real(narrow):
                is_limit = wide.abs() == torch.finfo(torch.float64).max
                outputs[name] = wide.where(~is_limit, wide.sign() * torch.finfo(narrow.dtype).max)
        return outputs

    def _check_reference(self) -> None:
        __tracebackhide__ = True
        if not self._tensors:
            kinds = ", ".join(type(leaf).__name__ for leaf in self._baseline.values())
            raise BadReference(f"the reference returned no tensor, but {kinds or 'nothing'}")
        for name, baseline in self._tensors.items():
            exact = self._exact.get(name)
            if not isinstance(exact, Tensor) or exact.shape != baseline.shape:
                raise BadReference(f"the reference's {name} has another shape in float64")
            if exact.dtype != wide_dtype(baseline.dtype):
                raise BadReference(
                    f"the reference's {name} is {exact.dtype} even when all of PyTorch computes in "
                    "float64, so it was made elsewhere. Write the reference in plain PyTorch."
                )

    @property
    def overflows(self) -> bool:
        """Whether an output comes so near its dtype's limit that a partial sum may pass it.

        The limit itself does not count, since that is a mask's value.
        """
        for name, baseline in self._tensors.items():
            if is_rounded(baseline.dtype):
                limit = torch.finfo(baseline.dtype).max
                sizes = self._exact[name].abs().nan_to_num(0, 0)
                if ((sizes > limit / 2) & (baseline.abs() != limit)).any():
                    return True
        return False

    def judge(self, outputs: Mapping[str, Any]) -> Judgement:
        """Raises Malformed if the outputs cannot be compared."""
        __tracebackhide__ = True
        check_names(list(outputs), list(self._baseline))
        findings = {}
        for name, baseline in self._baseline.items():
            if name not in self._tensors:
                if type(outputs[name]) is not type(baseline) or outputs[name] != baseline:
                    raise Malformed(f"{name} is {outputs[name]!r:.60}, not {baseline!r}")
                continue
            output = _as_tensor(outputs[name], baseline.dtype)
            check_form(name, output, baseline.shape, baseline.dtype, _OTHER_DTYPE)
            if is_rounded(baseline.dtype):
                findings[name] = self._judge_rounded(name, output)
            else:
                findings[name] = Finding(complaint=self._judge_discrete(name, output))
        return Judgement(findings)

    @functools.cached_property
    def _input_unit(self) -> float:
        return coarsest_unit(self._call.tensors)

    @functools.cached_property
    def _roundoff(self) -> Roundoff:
        """Inputs are exact. Their dtype counts only if the baseline is seen to round to it."""
        unit = coarsest_unit(self._tensors.values()) or min(self._input_unit or 1, FINEST_UNIT)
        for name, baseline in self._tensors.items():
            if is_rounded(baseline.dtype) and self._input_unit > unit:
                exact = self._exact[name]
                if rms(baseline - exact) > unit * rms(exact):
                    unit = self._input_unit
        return Roundoff(unit, scale_of(self._call.tensors), self._declared)

    def _judge_rounded(self, name: str, output: Tensor) -> Finding:
        """Beside a mask's -1e9, any error in a row is small. So the rest is also judged alone."""
        finding = self._judge_part(name, _as_real, output)
        exact = _as_real(self._exact[name])
        is_masked = (exact <= -least_mask(output.dtype)) & (exact > -math.inf)
        if finding.complaint or not is_masked.any():
            return finding
        rest = self._judge_part(name, lambda x: _as_real(x).masked_fill(is_masked, 0), output)
        return worse_of(finding, rest)

    def _judge_part(self, name: str, part: Callable[[Tensor], Tensor], output: Tensor) -> Finding:
        output, exact, baseline = map(part, (output, self._exact[name], self._tensors[name]))
        wobbled = map(part, self._wobbled_outputs(name, self._roundoff.unit))
        finding = judge_rounded(output, exact, baseline, self._roundoff, wobbled)
        if finding.complaint and self._input_unit > max(self._roundoff.unit, self._declared):
            coarser = replace(self._roundoff, declared=self._input_unit)
            if Budget(exact, baseline, coarser).measure(output).used <= 1:
                hint = (
                    f"The reference never rounds to {self._dtype}. If the kernel is meant to, "
                    "declare that as its precision."
                )
                return replace(finding, complaint=f"{finding.complaint}\n{hint}")
        return finding

    def _judge_discrete(self, name: str, output: Tensor) -> str:
        exact, baseline = self._exact[name], self._tensors[name]
        if not discrete.differs(output, exact).any():
            return ""
        # Kernels often round to their inputs' dtype before they quantise or select.
        unit = max(self._input_unit, self._roundoff.unit)
        if not exact.is_floating_point() and exact.dtype.itemsize > 1:
            for place, selection in reversed(list(enumerate(self._selections))):
                if selection.gave(exact):
                    noise = self._noise_of_scores(place, unit)
                    return selection.complain(output, exact, baseline, noise)
        rounded = itertools.chain([baseline], self._wobbled_outputs(name, unit))
        shaken = self._wobbled_outputs(name, unit, _SHAKE)
        return discrete.complain_of_steps(output, exact, rounded, shaken)

    def _noise_of_scores(self, place: int, unit: float) -> Tensor:
        """Estimate the error in the scores of a selection. Inputs as they came have none."""
        scores = self._selections[place].scores
        if torch.equal(scores, scores.to(self._dtype).to(scores.dtype)):
            return torch.zeros(scores.shape, dtype=torch.float64)
        moved = (made[place].scores for _, made in self._wobbled_runs(unit) if place < len(made))
        noise = spread_of(scores.double(), (x for x in moved if x.shape == scores.shape), unit)
        return noise.elements.clamp(min=torch.finfo(self._dtype).smallest_normal / ELEMENT_NOISE)

    def _wobbled_outputs(self, name: str, unit: float, gain: float = 1) -> Iterator[Tensor]:
        """Nothing runs until this is read."""
        for outputs, _ in self._wobbled_runs(unit, gain):
            if getattr(outputs.get(name), "shape", None) == self._exact[name].shape:
                yield outputs[name]

    def _wobbled_runs(self, unit: float, gain: float = 1) -> Iterator[_Run]:
        """Each run is made when it is first read, and then kept."""
        if (unit, gain) not in self._wobbled:
            is_small = sum(x.numel() for x in self._call.tensors) <= _SMALL_CALL
            has_few = any(x.numel() <= _FEW_OUTPUTS for x in self._tensors.values())
            pairs = 8 if is_small or has_few or gain > 1 else 4
            runs = wobbled_results(
                self._function, self._call, unit, self._declared, pairs=pairs, gain=gain
            )
            self._wobbled[unit, gain] = ((self._named_in_float64(r), s) for r, s in runs)
        self._wobbled[unit, gain], from_the_first = itertools.tee(self._wobbled[unit, gain])
        return from_the_first


def run_reference(function: Callable[..., Any], call: Call) -> Any:
    """Call a reference in its inputs' own dtypes. Raises BadReference with what may help."""
    __tracebackhide__ = True
    try:
        return call.to(function)
    except Unsupported:
        raise
    except Exception as error:
        remedy = "It must take these arguments, with every tensor on the CPU."
        if "not implemented for" in str(error) or "Unsupported dtype" in str(error):
            remedy = "The CPU lacks that op in that dtype: call .float(), and cast the result back."
        raise BadReference(f"the reference raised {error!r}. {remedy}") from error


def on_the_cpu() -> AbstractContextManager[object]:
    """Make new tensors on the CPU, even in a test that has set another default device."""
    return nullcontext() if torch.get_default_device().type == "cpu" else torch.device("cpu")

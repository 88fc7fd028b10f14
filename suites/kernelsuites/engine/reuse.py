"""Shares the inputs, references and baselines of large cases between runs and environments.

What is reused can only pass a kernel that is clearly right. Any other verdict is worked out anew.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

import kernelrefs
from kernelgrid.model.facts import notebook
from kernelrefs.budget import Budget, TooLoose
from kernelsuites.engine.calls import Call, Kernel
from kernelsuites.engine.cases import Case, Op
from kernelsuites.engine.judging import Judgement, Malformed
from kernelsuites.engine.shelf import Shelf, bytes_of
from kernelsuites.engine.trial import Results, Trial

CLEAR_PASS = 0.8  # of the budget. Another machine's baseline moves that share by far less
MOST_ROUNDINGS = 4  # a baseline with more error makes a wide budget, and is not taken on trust
_LARGE = 1 << 18  # elements of input. Fewer are drawn and judged in a few milliseconds


def _sources() -> dict[str, str]:
    """Digest each module that a built-in op's inputs, reference or judging can reach."""
    engine, references = Path(__file__).parent, Path(kernelrefs.__file__).parent
    packages = {"kernelrefs": references, "kernelsuites": engine.parent, __package__: engine}
    return {
        f"{package}.{file.stem}": hashlib.sha256(file.read_bytes()).hexdigest()
        for package, folder in packages.items()
        for file in sorted(folder.glob("*.py"))
        if file.is_file()  # an editor's lock may be a link to nowhere
    }


_SOURCES = _sources()  # now, since the files may be edited while the tests run


def trial_of(op: Op, case: Case, dtype: torch.dtype) -> Trial:
    """Make a trial, which reuses earlier work where that is safe and may pay."""
    is_worth_it = case.tier != "smoke" and case.check == "values" and not op.updates
    if is_worth_it and (shelf := Shelf.configured()) and (key := key_of(op, case, dtype)):
        return _SharedTrial(op, case, dtype, shelf, key)
    return Trial(op, case, dtype)


def key_of(op: Op, case: Case, dtype: torch.dtype) -> str | None:
    """Digest all that a case's results depend on. None: that cannot be known.

    That is so for a user's own function, which may read anything.
    """
    try:
        recipe = [op.reference, op.inputs, op.outputs, case.name, case.options, case.draws, dtype]
        text = json.dumps([recipe, _SOURCES, np.__version__.split(".")[0]], default=_described)
    except TypeError:
        return None
    small = [each for each in op.cases if each.tier == "smoke"]
    if not small:
        return None
    # Versions of torch seldom differ in what they compute. So in place of the version, the key
    # holds this process's results for a small case, which also show a patch or a changed setting.
    probe = Trial(op, small[0], dtype)
    digest = hashlib.sha256(text.encode())
    for x in probe.calls[0].tensors:
        digest.update(bytes_of(x))
    for exact, baseline in probe.results.values():
        digest.update(bytes_of(exact.to(dtype)))
        digest.update(bytes_of(baseline.to(dtype)))
    return digest.hexdigest()


def _described(value: Any) -> Any:
    """Describe a value fully, or raise TypeError."""
    if isinstance(value, torch.dtype | range | slice):
        return repr(value)
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    code = getattr(value, "__code__", None)
    if code and not value.__closure__ and value.__globals__.get("__name__") in _SOURCES:
        return [value.__module__, value.__qualname__, code.co_firstlineno]
    raise TypeError(value)


class _SharedTrial(Trial):
    """A trial that starts from the shelf's entry, or else leaves one there."""

    def __init__(self, op: Op, case: Case, dtype: torch.dtype, shelf: Shelf, key: str) -> None:
        super().__init__(op, case, dtype)
        self._shelf, self._key = shelf, key
        entry = shelf.get(key)
        self._is_reused = entry is not None
        if entry is not None:
            self.calls = [Call(*args, **kwargs) for args, kwargs in entry["calls"]]
            self.results = entry["results"]

    def judge(self, draws: Sequence[dict[str, Any]], kernel: Kernel) -> Judgement:
        __tracebackhide__ = True
        if self._is_reused:
            with contextlib.suppress(Malformed, TooLoose):
                judgement = self._judge_each(draws, kernel)
                if _is_clear(judgement, self._budgets_for(kernel)):
                    notebook().note(reference="cached")
                    return judgement
            # Judge the same outputs anew. Another call would give a flaky kernel a second chance.
            self._is_reused = False
            self._budgets.clear()
            del self.results
        judgement = super().judge(draws, kernel)
        is_large = sum(x.numel() for x in self.calls[0].tensors) >= _LARGE
        if is_large and _is_clear(judgement, self._budgets_for(kernel)):
            calls = [(call.args, call.kwargs) for call in self.calls]
            self._shelf.put(self._key, {"calls": calls, "results": _narrowed(self.results)})
        return judgement


def _is_clear(judgement: Judgement, budgets: Mapping[str, Budget]) -> bool:
    """Tell whether the kernel, the reference and the baseline all agree closely."""
    is_tight = all(budget.baseline_roundings <= MOST_ROUNDINGS for budget in budgets.values())
    return is_tight and not judgement.complaint and judgement.used <= CLEAR_PASS


def _narrowed(results: Results) -> Results:
    """float32 holds the reference of a 16-bit output to an 8,000th of that output's rounding."""
    return {
        name: (exact.float() if baseline.element_size() == 2 else exact, baseline)
        for name, (exact, baseline) in results.items()
    }

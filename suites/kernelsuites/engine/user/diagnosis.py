"""Says what matters about a shrunk failure, by changing one thing at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

from kernelsuites.engine import memory
from kernelsuites.engine.layouts import CONTIGUOUS, FAR_APART
from kernelsuites.engine.staging import InputModified
from kernelsuites.engine.user.case import NORMAL, VALUES
from kernelsuites.engine.user.checks import Attempt, Outcome
from kernelsuites.engine.user.shrinking import Shrinker


def what_matters(shrunk: Shrinker) -> Iterator[str]:
    """Yield a sentence for each thing on which the failure was seen to depend."""
    after_another = _after_a_larger_case(shrunk)
    if after_another.passed:
        yield "It passed when it ran again, so it depends on earlier calls or on chance."
        return
    yield from _about_axes(shrunk)
    yield from _about_values(shrunk)
    yield from _about_layout(shrunk)
    yield from _about_config(shrunk)
    if isinstance(error := shrunk.outcome.error, InputModified):
        yield f"If it may do that, add {error.argument!r} to `inplace`."
    if shrunk.outcome.fault == "values" and (cause := _hidden_cause(shrunk, after_another)):
        yield cause


def _after_a_larger_case(shrunk: Shrinker) -> Outcome:
    case, axes = shrunk.case, shrunk.sample().axes
    larger = {name: pick + 1 for name, pick in case.picks.items() if axes[name].is_size}
    shrunk.run(replace(case.with_picks(larger), seed=case.seed + 2, is_kept=False))
    return shrunk.run(case)


def _about_axes(shrunk: Shrinker) -> Iterator[str]:
    for name, axis in shrunk.sample().axes.items():
        neighbours = filter(None, (shrunk.stepped(axis, step) for step in (-1, 1)))
        if other := next(filter(shrunk.passes, neighbours), None):
            yield f"{name} {shrunk.case.picks[name]!r} fails, {other.picks[name]!r} passes."


def _about_values(shrunk: Shrinker) -> Iterator[str]:
    case, drawn = shrunk.case, shrunk.sample().drawn
    unusual = [
        f"{values} values ({VALUES[values]}) in {name or f'drawn tensor number {number}'}"
        for number, (name, values) in enumerate(
            zip(drawn, case.values_of(len(drawn)), strict=True), 1
        )
        if values != NORMAL
    ]
    if unusual:
        plain = "passes" if shrunk.passes(replace(case, values=(NORMAL,))) else "does better"
        yield f"It fails with {', and '.join(unusual)}. It {plain} with {VALUES[NORMAL]}."


def _about_layout(shrunk: Shrinker) -> Iterator[str]:
    case = shrunk.case
    if case.layout != CONTIGUOUS and shrunk.passes(replace(case, layout=CONTIGUOUS, only="")):
        note = ", whose offsets need int64" if case.layout in FAR_APART else ""
        limit = {case.only: [CONTIGUOUS]} if case.only else [CONTIGUOUS]
        yield (
            f"It fails with {case.only or 'its inputs'} in the layout {case.layout!r}{note}, and "
            "passes with contiguous tensors. If it need not take that, limit `layouts`, "
            f"as with layouts={limit}."
        )


def _about_config(shrunk: Shrinker) -> Iterator[str]:
    case, chosen = shrunk.case, shrunk.outcome.tuning.chosen
    if chosen:
        configs = "; ".join(f"{settings} for {kernel}" for kernel, settings in chosen.items())
        is_special = shrunk.passes(replace(case, config=None))
        usual = ", and passes with the one that it chooses itself" if is_special else ""
        yield f"It fails with the autotuner's configuration {configs}{usual}."


def _hidden_cause(shrunk: Shrinker, after_another: Outcome) -> str:
    """Look for something besides its inputs on which a wrong result depends."""
    if not _is_alike(shrunk.outcome, after_another):
        return "The same case gave another result later, so it depends on earlier calls or chance."
    if not _is_alike(after_another, shrunk.run(shrunk.case, memory.ZEROS)):
        return (
            "The result depends on what unset memory holds. The kernel leaves part of an output "
            "unwritten, reads fresh memory, or reads outside its inputs."
        )
    if math.isinf(shrunk.outcome.judgement.used):
        return ""  # a stray NaN or Inf stays the same whether or not the inputs are read
    try:
        ignored = Attempt(shrunk.subject, shrunk.case).ignored_inputs()
    except Exception:  # the failure at hand matters more
        return ""
    if ignored:
        return (
            f"The result stays the same when {' or '.join(ignored)} gets other values in the same "
            "buffer. The kernel ignores that input, or uses a cached copy."
        )
    return ""


def _is_alike(one: Outcome, other: Outcome) -> bool:
    """Atomic adds land in any order, so a result may vary a little without cause."""
    return one.fault == other.fault and math.isclose(
        one.judgement.used, other.judgement.used, rel_tol=0.01, abs_tol=1
    )

"""The `gdn` suite: each stage on reference inputs, the stages chained, and the whole rule."""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from kernelrefs import gdn
from kernelsuites import backends
from kernelsuites.engine.calls import Call
from kernelsuites.engine.cases import LAYOUTS, Case, Draw, Op, guarded, layouts_and_state
from kernelsuites.engine.harness import conformance, on_cases_of
from kernelsuites.engine.harness import pytest_generate_tests as pytest_generate_tests
from kernelsuites.engine.reuse import trial_of


def sequence(
    draw: Draw,
    shape: tuple[int, int, int, int, int] = (1, 70, 2, 32, 32),
    gates: str = "mixed",
    state: float = 0.3,
    likeness: float = 0,
    mean: float = 0,
    beta_logit: float = 0,
) -> dict[str, Tensor]:
    """Draw the rule's inputs. `shape` is B, T, H, DK, DV. Alike keys make the solve matter."""
    b, t, h, dk, dv = shape
    noise = draw.normal(b, t, h)
    g = {
        "mixed": 0.1 * noise,
        "none": 0 * noise,
        "learnt": functional.logsigmoid(noise),
        "strong": -3 + noise.tanh(),  # exp of a chunk's sum is beyond float32, either way up
        "resets": torch.where(noise > 1.5, -60, -0.01 * noise.abs()),
    }[gates]
    k = functional.normalize(draw.normal(b, t, h, dk) + likeness, dim=-1)
    q = 0.5 * draw.normal(b, t, h, dk)
    v = 0.5 * draw.normal(b, t, h, dv) + mean
    q, k, v, h_initial = draw.rounded(q, k, v, state * draw.normal(b, h, dk, dv))
    beta = (draw.normal(b, t, h) + beta_logit).sigmoid()
    return {"q": q, "k": k, "v": v, "g": g, "beta": beta, "h_initial": h_initial}


def stage_inputs(names: str, draw: Draw, chunk_size: int = 64, **options: Any) -> Call:
    """Make one stage's inputs, `names`, by running the earlier stages in float64 and rounding."""
    given = sequence(draw, **options)
    given["g_cumsum"] = gdn.gdn_cumsum(given["g"].double(), chunk_size=chunk_size).float()
    if "a_sol" in names:
        k, v, beta, sums, h = (
            given[n].double() for n in ("k", "v", "beta", "g_cumsum", "h_initial")
        )
        a_sol = gdn.gdn_kkt_solve(k, beta, sums, chunk_size=chunk_size)
        states, _ = gdn.gdn_prepare_h(k, v, sums, a_sol, h, chunk_size=chunk_size)
        given["a_sol"], given["h_per_chunk"] = draw.rounded(a_sol, states)
    return Call(*(given[name] for name in names.split()), chunk_size=chunk_size)


def rule_inputs(
    draw: Draw, decay_first: bool = False, chunk_size: int = 64, **options: Any
) -> Call:
    """Make the whole rule's inputs. It ignores `chunk_size`, which cases have for the stages."""
    return Call(*sequence(draw, **options).values(), decay_first=decay_first)


CASES = [
    Case("128-dk128", shape=(1, 128, 1, 128, 128)),
    Case("ragged-65-dk128", shape=(1, 65, 1, 128, 128), gates="learnt"),
    Case("zero-state", state=0),
    Case("one-token", shape=(2, 1, 2, 32, 32)),
    Case("ragged-127-batch3", shape=(3, 127, 2, 32, 32)),
    Case("ragged-37-chunk16", shape=(1, 37, 2, 32, 32), chunk_size=16),
    Case("dk32-dv80", shape=(1, 100, 1, 32, 80)),
    Case("dk72-dv32", shape=(1, 70, 1, 72, 32)),
    Case("strong-decay", gates="strong"),
    Case("resets", gates="resets"),
    Case("alike-keys", likeness=0.7, gates="none"),
    Case("long-memory", shape=(1, 520, 1, 32, 32), gates="none", beta_logit=-3, state=1, mean=1),
    *LAYOUTS,
    Case("2x128x4-dk128", shape=(2, 128, 4, 128, 128), state=0, tier="full", timed=True),
    Case("1x192x16-dk128", shape=(1, 192, 16, 128, 128), state=0, tier="full", timed=True),
    Case("1x2048x4-dk128", shape=(1, 2048, 4, 128, 128), gates="learnt", tier="full"),
]
FURTHER_CASES = [
    # With two sequences, `expanded` repeats a whole one, so a_sol and g_cumsum stay valid.
    *layouts_and_state(shape=(2, 9, 2, 32, 32)),
    guarded("ragged-67-dk40-dv24", shape=(1, 67, 1, 40, 24)),
]
TOKENS = ("batch", "token", "head", "column")
STATE = ("batch", "head", "row", "column")


def _stage(reference: Any, names: str, outputs: dict[str, tuple[str, ...]]) -> Op:
    inputs = functools.partial(stage_inputs, names)
    return Op(reference, inputs, CASES, outputs, further_cases=FURTHER_CASES)


def _in_both_conventions(cases: list[Case]) -> list[Case]:
    return [
        case.variant(name, decay_first=decay_first)
        for name, decay_first in (("decay-last", False), ("decay-first", True))
        for case in cases
    ]


CUMSUM = replace(_stage(gdn.gdn_cumsum, "g", {"g_cumsum": TOKENS[:3]}), dtypes=[torch.float32])
KKT_SOLVE = _stage(gdn.gdn_kkt_solve, "k beta g_cumsum", {"a_sol": TOKENS})
PREPARE_H = _stage(
    gdn.gdn_prepare_h,
    "k v g_cumsum a_sol h_initial",
    {"h_per_chunk": ("batch", "chunk", *STATE[1:]), "h_final": STATE},
)
FUSED_FWD = _stage(gdn.gdn_fused_fwd, "q k v a_sol g_cumsum h_per_chunk", {"o": TOKENS})
GATED_DELTA_RULE = Op(
    gdn.gated_delta_rule,
    rule_inputs,
    _in_both_conventions(CASES),
    {"o": TOKENS, "h_final": STATE},
    further_cases=_in_both_conventions(FURTHER_CASES),
    conventions={
        "a state that decays before the key reads it, as in fla": {"decay_first": True},
        "a state that decays after the key reads it": {"decay_first": False},
    },
)

test_gdn_cumsum = conformance(CUMSUM)
test_gdn_kkt_solve = conformance(KKT_SOLVE)
test_gdn_prepare_h = conformance(PREPARE_H)
test_gdn_fused_fwd = conformance(FUSED_FWD)
test_gated_delta_rule = conformance(GATED_DELTA_RULE)


@on_cases_of(replace(GATED_DELTA_RULE, cases=CASES))
def test_gdn_chained(case: Case, dtype: torch.dtype) -> None:
    """Each stage gets what the backend's own earlier stages gave."""
    __tracebackhide__ = True
    stages = [backends.kernel(op.name, dtype) for op in (CUMSUM, KKT_SOLVE, PREPARE_H, FUSED_FWD)]
    size = case.options.get("chunk_size", 64)
    cumsum, solve, prepare, forward = (functools.partial(s.call, chunk_size=size) for s in stages)

    def chained(*inputs: Tensor, decay_first: bool) -> tuple[Tensor, Tensor]:
        q, k, v, g, beta, h_initial = inputs
        sums = cumsum(g)
        a_sol = solve(k, beta, sums)
        states, h_final = prepare(k, v, sums, a_sol, h_initial)
        return forward(q, k, v, a_sol, sums, states).to(q.device), h_final.to(q.device)

    trial_of(GATED_DELTA_RULE, case, dtype).check(backends.composed(chained, stages))

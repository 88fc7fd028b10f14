"""The `attention` suite: packed sequences, grouped KV heads and a sink; output and lse."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from kernelrefs import attention
from kernelsuites.engine.calls import Call
from kernelsuites.engine.cases import Case, Draw, Keyless, Op, guarded, layouts_and_state
from kernelsuites.engine.harness import conformance
from kernelsuites.engine.harness import pytest_generate_tests as pytest_generate_tests
from kernelsuites.scores import attention_tensors


def varlen_inputs(
    draw: Draw,
    lengths: Sequence[int] = (40, 70),
    key_lengths: Sequence[int] | None = None,
    heads: tuple[int, int] = (4, 2),
    head: int = 64,
    causal: bool = True,
    sink: tuple[float, float] | None = None,  # the first head's and the last head's
    scale: float | None = None,
    logits: str = "normal",
) -> Call:
    scale = scale or head**-0.5
    key_lengths = key_lengths or lengths
    q_shape = (sum(lengths), heads[0], head)
    k_shape = (sum(key_lengths), heads[1], head)
    offsets = ([0, *itertools.accumulate(each)] for each in (lengths, key_lengths))
    return Call(
        *attention_tensors(draw, q_shape, k_shape, scale, logits),
        *(torch.tensor(each, dtype=torch.int32) for each in offsets),
        scale=scale,
        causal=causal,
        sink=None if sink is None else torch.linspace(*sink, heads[0]),
    )


def varlen_flops(call: Call) -> float:
    q, _, _, cu_q, cu_k = call.args
    pairs = 0
    for queries, keys in zip(cu_q.diff().tolist(), cu_k.diff().tolist(), strict=True):
        if call.kwargs["causal"]:
            seeing = min(queries, keys)  # the queries that see any key
            pairs += seeing * keys - seeing * (seeing - 1) // 2
        else:
            pairs += queries * keys
    return float(4 * pairs * q[0].numel())


def varlen_keyless_rows(call: Call) -> Tensor:
    q, _, _, cu_q, cu_k = call.args
    rows = torch.zeros(len(q), dtype=torch.bool)
    for span, keys in zip(attention.spans(cu_q), cu_k.diff().tolist(), strict=True):
        if call.kwargs["causal"] or not keys:  # only the last `keys` queries see any
            rows[span.start : max(span.start, span.stop - keys)] = True
    return rows


SINK = (0.5, 2.0)
# The last has queries but no keys, so an early exit that stores too much leaves the tensor.
_EMPTY_SEQUENCES: dict[str, Any] = {
    "lengths": [0, 33, 0, 9],
    "key_lengths": [0, 35, 11, 0],
    "heads": (2, 1),
}


def _usual_pair(name: str, **options: Any) -> list[Case]:
    """Make the two cases that aiter has kernels for: head size 64 with a sink, and 128 without."""
    return [
        Case(f"d64-sink-{name}", head=64, sink=SINK, **options),
        Case(f"d128-{name}", head=128, **options),
    ]


def _large(head: int, heads: tuple[int, int], lengths: list[int], **options: Any) -> Case:
    """Make a case for the full tier. With head size 64 it has a sink."""
    sink = SINK if head == 64 else None
    kind = f"d{head}-sink" if sink else f"d{head}"
    name = f"{kind}-{heads[0]}over{heads[1]}-{'+'.join(map(str, lengths))}"
    return Case(name, tier="full", head=head, heads=heads, lengths=lengths, sink=sink, **options)


VARLEN_ATTENTION = Op(
    attention.varlen_attention,
    varlen_inputs,
    [
        *_usual_pair("256", lengths=[256], heads=(2, 1)),
        *_usual_pair("ragged", lengths=[63, 1, 129, 65]),
        *_usual_pair("one-token", lengths=[1]),
        *_usual_pair("more-keys", lengths=[1, 20, 70], key_lengths=[131, 90, 71]),
        *_usual_pair("fewer-keys", lengths=[90, 33], key_lengths=[20, 32]),  # rows see no key
        *_usual_pair(
            "empty-sequences", lengths=[0, 30, 0, 9, 17, 0], key_lengths=[0, 30, 11, 0, 17, 0]
        ),
        *_usual_pair("noncausal", lengths=[33, 70, 5], key_lengths=[129, 31, 2], causal=False),
        *_usual_pair("noncausal-no-keys", lengths=[5, 9], key_lengths=[0, 3], causal=False),
        *_usual_pair("noncausal-256-keys", lengths=[50], key_lengths=[256], causal=False),
        Case("d64-ungrouped", heads=(3, 3)),
        Case("d64-6over2", heads=(6, 2), lengths=[50]),
        Case("d128-16over1", head=128, heads=(16, 1), lengths=[9]),
        Case("d64-sink-17-sequences", sink=SINK, heads=(2, 1), lengths=range(1, 18)),
        Case("d128-sink", head=128, sink=SINK),
        Case("d64-sink-extreme", sink=(-200, 100), heads=(2, 1)),
        Case("d64-sink-dominates", sink=(3, 6)),
        Case("d64-sink-scale-0.07", sink=SINK, scale=0.07),
        Case("d128-high-logits", head=128, logits="high"),
        Case("d128-low-logits", head=128, logits="low"),
        Case("d64-sink-rising-logits", sink=SINK, lengths=[200], heads=(2, 1), logits="rising"),
        Case(
            "d64-sink-long-sum",
            sink=SINK,
            lengths=[16],
            key_lengths=[4099],
            heads=(2, 1),
            logits="flat",
        ),
        Case("d64-sink-strided", sink=SINK, layout="strided"),
        Case("d128-transposed", head=128, layout="transposed"),
        *(
            _large(head, heads, lengths)
            for heads, lengths in [
                ((8, 1), [256]),
                ((8, 1), [128, 256, 384]),
                ((8, 2), [100, 200, 300]),
            ]
            for head in (64, 128)
        ),
        _large(64, (64, 8), [512, 1024]),
        _large(128, (64, 4), [512, 1024]),
        # Their references are the slowest of all, so only in the dtype that they are served in.
        _large(64, (64, 8), [4096, 4096], timed=True, dtypes=[torch.bfloat16]),
        _large(128, (64, 4), [2048, 2048], timed=True, dtypes=[torch.bfloat16]),
    ],
    {"out": ("token", "head", "column"), "lse": ("token", "head")},
    varlen_flops,
    further_cases=[
        *layouts_and_state(lengths=[9, 20], sink=SINK),
        guarded("d64-sink-empty-sequences", sink=SINK, **_EMPTY_SEQUENCES),
        guarded("d128-empty-sequences", head=128, **_EMPTY_SEQUENCES),
    ],
    never_expanded=[2],  # with equal values, the weights would make no difference
    keyless=Keyless(varlen_keyless_rows, ["out", "lse"]),
)

test_varlen_attention = conformance(VARLEN_ATTENTION)

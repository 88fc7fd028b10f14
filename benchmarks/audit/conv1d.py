from __future__ import annotations

import torch
from benchmarks.audit.subjects import Switch, also_on, one_by_one, rounded, store, subjects, tiles
from torch import Tensor
from torch.nn.functional import pad

from kernelsuites import conv1d

_CHUNK = 64  # tokens


def _loaded(how: Switch, x: Tensor, taps: int, state: Tensor | None) -> Tensor:
    """Return the tokens in float32, after the taps - 1 that came before them."""
    if how("batch offset wraps in int32"):
        starts = (x.storage_offset() + row * x.stride(0) % 2**31 for row in range(len(x)))
        x = torch.stack([x.as_strided(x.shape[1:], x.stride()[1:], start) for start in starts])
    history = pad(x.float(), (0, 0, taps - 1, 0))
    if state is not None and not how("initial state ignored"):
        history[:, : taps - 1] = (state.flip(2) if how("state newest first") else state).mT
    elif how("a sequence sees the end of the one before"):
        history[1:, : taps - 1] = history[:-1, 1 - taps :].clone()
    return history


def _linear(how: Switch, history: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    taps, dtype = weight.shape[1], weight.dtype
    tokens = history.shape[1] - taps + 1
    weight = weight.flip(1) if how("flipped taps") else weight
    y = torch.zeros_like(history[:, :tokens])
    for tap in range(taps):
        term = history[:, tap : tap + tokens] * weight[:, tap]
        if how("a chunk does not see the one before"):
            token = torch.arange(tokens)
            term[:, (token >= _CHUNK) & (token % _CHUNK < taps - 1 - tap)] = 0
        y = rounded(y + rounded(term, dtype), dtype) if how("rounds after every step") else y + term
    return y if bias is None else y + bias


def causal_conv1d(
    how: Switch,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    initial_state: Tensor | None,
    activation: str | None,
    output_final_state: bool,
) -> tuple[Tensor, Tensor | None]:
    taps = weight.shape[1]
    history = _loaded(how, x, taps, initial_state)
    is_bias_late = how("bias added after the activation")
    y = _linear(how, history, weight, None if is_bias_late else bias)
    if how("rounds before the activation") or how("rounds after every step"):
        y = rounded(y, x.dtype)
    if activation:
        y = y * (y.exp() / (1 + y.exp()) if how("exp(x) / (1 + exp(x))") else y.sigmoid())
    if is_bias_late and bias is not None:
        y = y + bias
    if how("final state forgets the initial one"):
        history = _loaded(how, x, taps, None)
    if how("a short sequence starts the final state") and initial_state is None:
        history = pad(x.float(), (0, 0, 0, max(0, taps - 1 - x.shape[1])))
    final_state = history[:, 1 - taps :].mT.to(x.dtype) if output_final_state else None
    return store(how, y, x.dtype), final_state


def _over_tokens(how: Switch, terms: Tensor, dtype: torch.dtype) -> Tensor:
    """Sum a gradient of a tap or the bias. Each program takes a chunk of one sequence."""
    if how("half-precision accumulator"):
        return one_by_one(terms.flatten(0, 1), dtype).to(dtype)
    if how("one token at a time"):
        return one_by_one(terms.flatten(0, 1), torch.float32).to(dtype)
    parts = torch.cat([terms[:, chunk].sum(1) for chunk in tiles(terms.shape[1], _CHUNK)])
    if how("programs overwrite each other's sums"):
        parts = parts[-1:]
    if how("each program's sum is rounded"):
        parts = rounded(parts, dtype)
    return parts.sum(0).to(dtype)


def causal_conv1d_backward(
    how: Switch,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    initial_state: Tensor | None,
    grad_out: Tensor,
    grad_final_state: Tensor | None,
    activation: str | None,
) -> tuple[Tensor | None, ...]:
    tokens, taps = x.shape[1], weight.shape[1]
    history, grad = _loaded(how, x, taps, initial_state), grad_out.float()
    if activation:
        y = _linear(
            how, history, weight, None if how("activation's input lacks the bias") else bias
        )
        y = rounded(y, x.dtype) if how("rounds before the activation") else y
        slope = 1 if how("sigmoid taken for silu's slope") else 1 + y * (1 - y.sigmoid())
        grad = grad * y.sigmoid() * slope

    dhistory = torch.zeros_like(history)
    for tap in range(taps):
        start = taps - 1 - tap if how("dx from flipped taps") else tap
        dhistory[:, start : start + tokens] += grad * weight[:, tap]
    if grad_final_state is not None and not how("final state's gradient ignored"):
        passed = min(tokens, taps - 1) if how("no gradient from state to state") else taps - 1
        dhistory[:, -passed:] += grad_final_state.mT[:, -passed:]

    if how("dweight lacks the initial state"):
        history = _loaded(how, x, taps, None)
    terms = (grad * history[:, tap : tap + tokens] for tap in range(taps))
    dweight = torch.stack([_over_tokens(how, term, x.dtype) for term in terms], 1)
    bias_terms = grad_out.float() if how("dbias skips the activation") else grad
    return (
        store(how, dhistory[:, taps - 1 :], x.dtype),
        dweight,
        None if bias is None else _over_tokens(how, bias_terms, x.dtype),
        None if initial_state is None else dhistory[:, : taps - 1].mT.to(x.dtype),
    )


SUBJECTS = [
    *subjects(
        also_on(conv1d.CAUSAL_CONV1D, "layouts"),
        causal_conv1d,
        bugs=[
            "flipped taps",
            "a sequence sees the end of the one before",
            "a chunk does not see the one before",
            "initial state ignored",
            "state newest first",
            "final state forgets the initial one",
            "a short sequence starts the final state",
            "bias added after the activation",
            "exp(x) / (1 + exp(x))",
            "batch offset wraps in int32",
            "last partial tile not stored",
        ],
        variants=["rounds before the activation", "rounds after every step"],
    ),
    *subjects(
        conv1d.CAUSAL_CONV1D_BACKWARD,
        causal_conv1d_backward,
        bugs=[
            "dx from flipped taps",
            "activation's input lacks the bias",
            "sigmoid taken for silu's slope",
            "final state's gradient ignored",
            "no gradient from state to state",
            "dweight lacks the initial state",
            "dbias skips the activation",
            "programs overwrite each other's sums",
            "half-precision accumulator",
            "strides ignored",
        ],
        variants=[
            "rounds before the activation",
            "one token at a time",
            "each program's sum is rounded",
        ],
    ),
]

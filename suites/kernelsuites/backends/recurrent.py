"""The suites' delta rule from a kernel that decays first, as fla's and aiter's do."""

from __future__ import annotations

from collections.abc import Callable

from torch import Tensor

from kernelgrid import Unsupported

Rule = Callable[..., tuple[Tensor, Tensor]]


def both_conventions(kernel: Rule) -> Rule:
    """For a recurrent kernel, which takes a float32 v whatever q and k are."""

    def gated_delta_rule(*inputs: Tensor, decay_first: bool) -> tuple[Tensor, Tensor]:
        q, k, v, g, beta, h_initial = inputs
        if not decay_first:
            # beta (v - k h) is (beta / a) (a v - a k h). In float32, or a v would be rounded.
            v, beta = v * g.exp()[..., None], beta / g.exp()
        return _call(kernel, q, k, v, g, beta, h_initial)

    return gated_delta_rule


def only_decay_first(kernel: Rule) -> Rule:
    """For a chunked kernel. Its products need v in k's dtype, and beta / a would overflow them."""

    def gated_delta_rule(*inputs: Tensor, decay_first: bool) -> tuple[Tensor, Tensor]:
        if not decay_first:
            raise Unsupported("this kernel decays first")
        return _call(kernel, *inputs)

    return gated_delta_rule


def _call(kernel: Rule, *inputs: Tensor) -> tuple[Tensor, Tensor]:
    q, k, v, g, beta, h_initial = (x.contiguous() for x in inputs)
    o, h_final = kernel(
        q, k, v, g=g, beta=beta, scale=1.0, initial_state=h_initial.float(), output_final_state=True
    )
    return o.to(q.dtype), h_final.to(k.dtype)

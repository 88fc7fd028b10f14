"""Both conventions of the delta rule from a kernel that decays first, as fla's and aiter's do."""

from __future__ import annotations

from collections.abc import Callable

from torch import Tensor

Rule = Callable[..., tuple[Tensor, Tensor]]


def both_conventions(kernel: Rule) -> Rule:
    def gated_delta_rule(*inputs: Tensor, decay_first: bool) -> tuple[Tensor, Tensor]:
        q, k, v, g, beta, h_initial = (x.contiguous() for x in inputs)
        if not decay_first:
            # beta (v - k h) is (beta / a) (a v - a k h). In float32, or a v would be rounded.
            v, beta = v * g.exp()[..., None], beta / g.exp()
        o, h_final = kernel(
            q,
            k,
            v,
            g=g,
            beta=beta,
            scale=1.0,
            initial_state=h_initial.float(),
            output_final_state=True,
        )
        return o.to(q.dtype), h_final.to(k.dtype)

    return gated_delta_rule

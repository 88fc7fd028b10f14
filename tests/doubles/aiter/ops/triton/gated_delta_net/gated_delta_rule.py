from aiter import on_host

from kernelsuites.backends import pytorch


def fused_recurrent_gated_delta_rule(
    q,
    k,
    v,
    g=None,
    gk=None,
    gv=None,
    beta=None,
    scale=None,
    initial_state=None,
    output_final_state=False,
):
    assert (gk, gv, output_final_state) == (None, None, True)
    q, k, *rest = on_host(q, k, v, g, beta, initial_state)
    q = q.float() * (scale or q.shape[-1] ** -0.5)
    return [x.to("cuda") for x in pytorch.gated_delta_rule(q, k.float(), *rest, decay_first=True)]

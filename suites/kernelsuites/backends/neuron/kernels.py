"""Three NKI kernels for a VAE. Channels come padded to multiples of 128, and positions of 512."""

from typing import Any

import nki
import nki.isa as nisa
import nki.language as nl

DTYPES = ("float32", "float16", "bfloat16")

ROWS = 128  # partitions: the most that a tile has, and that a matmul sums over
COLUMNS = 512  # the widest moving tile, and a bank of PSUM


def _loaded(source: Any) -> Any:
    tile = nl.ndarray(source.shape, dtype=source.dtype, buffer=nl.sbuf)
    nisa.dma_copy(dst=tile, src=source)
    return tile


def _product_plus_bias(inputs: Any, weight_t: Any, bias: Any) -> Any:
    terms, positions = inputs.shape
    c_out = weight_t.shape[1]
    out = nl.ndarray((c_out, positions), dtype=inputs.dtype, buffer=nl.shared_hbm)
    for m in range(c_out // ROWS):
        channels = nl.ds(m * ROWS, ROWS)
        shift = nl.ndarray((ROWS, 1), dtype=nl.float32, buffer=nl.sbuf)
        nisa.tensor_copy(dst=shift, src=_loaded(bias[channels, :]))
        for n in range(positions // COLUMNS):
            places = nl.ds(n * COLUMNS, COLUMNS)
            total = nl.ndarray((ROWS, COLUMNS), dtype=nl.float32, buffer=nl.psum)
            for i in range(terms // ROWS):
                inner = nl.ds(i * ROWS, ROWS)
                weights = _loaded(weight_t[inner, channels])
                nisa.nc_matmul(total, weights, _loaded(inputs[inner, places]), accumulate=i > 0)
            result = nl.ndarray((ROWS, COLUMNS), dtype=inputs.dtype, buffer=nl.sbuf)
            nisa.tensor_scalar(result, total, nl.add, shift)
            nisa.dma_copy(dst=out[channels, places], src=result)
    return out


@nki.jit
def vae_conv2d_k1(input_2d: Any, weight_T: Any, bias: Any, HW: int) -> Any:
    """(Cin, HW), (Cin, Cout) and (Cout, 1), to (Cout, HW)."""
    return _product_plus_bias(input_2d, weight_T, bias)


@nki.jit
def vae_conv2d_k3_shifted(
    shifted_inputs: Any, weight_slices_T: Any, bias: Any, num_positions: int
) -> Any:
    """The same product, over the nine taps: (9 Cin, HW) and (9 Cin, Cout)."""
    return _product_plus_bias(shifted_inputs, weight_slices_T, bias)


def _scores(q: Any, k: Any, queries: Any) -> Any:
    """128 queries against every key."""
    _, depth, length = k.shape
    scores = nl.ndarray((ROWS, length), dtype=nl.float32, buffer=nl.sbuf)
    for n in range(length // COLUMNS):
        keys = nl.ds(n * COLUMNS, COLUMNS)
        total = nl.ndarray((ROWS, COLUMNS), dtype=nl.float32, buffer=nl.psum)
        for i in range(depth // ROWS):
            inner = nl.ds(i * ROWS, ROWS)
            query = _loaded(q[0, inner, queries])
            nisa.nc_matmul(total, query, _loaded(k[0, inner, keys]), accumulate=i > 0)
        nisa.tensor_copy(dst=scores[:, keys], src=total)
    return scores


@nki.jit
def vae_self_attention(q: Any, k: Any, v: Any, identity: Any, softmax_scale: Any = None) -> Any:
    """q and k (1, d, S), v (1, S, d) and a 128 x 128 identity, to (S, 1, d)."""
    _, length, depth = v.shape
    scale = softmax_scale if softmax_scale else depth**-0.5
    out = nl.ndarray((length, 1, depth), dtype=q.dtype, buffer=nl.shared_hbm)
    eye = _loaded(identity)
    for m in range(length // ROWS):
        queries = nl.ds(m * ROWS, ROWS)
        scores = _scores(q, k, queries)
        peak = nl.ndarray((ROWS, 1), dtype=nl.float32, buffer=nl.sbuf)
        nisa.tensor_reduce(peak, nl.maximum, scores, axis=1, keepdims=True)
        nisa.tensor_scalar(scores, scores, nl.subtract, peak)
        powers = nl.ndarray((ROWS, length), dtype=q.dtype, buffer=nl.sbuf)
        nisa.activation(powers, nl.exp, scores, scale=scale)
        inverse_sum = nl.ndarray((ROWS, 1), dtype=nl.float32, buffer=nl.sbuf)
        nisa.tensor_reduce(inverse_sum, nl.add, powers, axis=1, keepdims=True)
        nisa.reciprocal(inverse_sum, inverse_sum)

        # A matmul sums over partitions, so the keys move there: a tile times the identity.
        powers_t = nl.ndarray((ROWS, length), dtype=q.dtype, buffer=nl.sbuf)
        for i in range(length // ROWS):
            keys = nl.ds(i * ROWS, ROWS)
            turned = nl.ndarray((ROWS, ROWS), dtype=nl.float32, buffer=nl.psum)
            nisa.nc_matmul(turned, powers[:, keys], eye, accumulate=False)
            nisa.tensor_copy(dst=powers_t[:, keys], src=turned)
        for n in range(depth // ROWS):
            channels = nl.ds(n * ROWS, ROWS)
            total = nl.ndarray((ROWS, ROWS), dtype=nl.float32, buffer=nl.psum)
            for i in range(length // ROWS):
                keys = nl.ds(i * ROWS, ROWS)
                values = _loaded(v[0, keys, channels])
                nisa.nc_matmul(total, powers_t[:, keys], values, accumulate=i > 0)
            result = nl.ndarray((ROWS, ROWS), dtype=q.dtype, buffer=nl.sbuf)
            nisa.tensor_scalar(result, total, nl.multiply, inverse_sum)
            nisa.dma_copy(dst=out[queries, 0, channels], src=result)
    return out

import os

import torch

from nki import language as nl


def _write(dst, value, *sources):
    assert nl.shared_hbm not in {tile.buffer for tile in (dst, *sources)}, "engines see no HBM"
    assert dst.shape == tuple(value.shape)
    dst.data.copy_(value)


def dma_copy(dst, src):
    assert nl.psum not in (dst.buffer, src.buffer)
    assert (dst.shape, dst.dtype) == (src.shape, src.dtype)
    dst.data.copy_(src.data)


def tensor_copy(dst, src):
    _write(dst, src.data, src)


def reciprocal(dst, data):
    _write(dst, 1 / data.data.float(), data)


def nc_matmul(dst, stationary, moving, *, accumulate=None):
    assert (dst.buffer, stationary.buffer, moving.buffer) == (nl.psum, nl.sbuf, nl.sbuf)
    assert stationary.shape[1] <= 128
    assert moving.shape[1] <= 512
    is_mixed = (stationary.dtype == nl.float32) != (moving.dtype == nl.float32)
    assert not is_mixed, "a float32 operand needs a float32 partner"
    assert dst.is_started or not accumulate, "the first matmul must overwrite"
    product = stationary.data.float().T @ moving.data.float()
    if os.environ.get("DOUBLE_FAULT") == "wrong":
        product[-1] = product[0] = 0
    adds = dst.is_started if accumulate is None else accumulate
    _write(dst, product + dst.data if adds else product)
    dst.is_started = True


def tensor_scalar(dst, data, op0, operand0):
    assert (operand0.shape, operand0.dtype) == ((data.shape[0], 1), nl.float32)
    _write(dst, op0.op(data.data.float(), operand0.data), data, operand0)


def tensor_reduce(dst, op, data, axis, negate=False, keepdims=False):
    assert axis == 1, "partitions cannot be reduced"
    reduce = {nl.add: torch.sum, nl.maximum: torch.amax}[op]
    _write(dst, (-1 if negate else 1) * reduce(data.data.float(), axis, keepdim=keepdims), data)


def activation(dst, op, data, bias=0.0, scale=1.0):
    _write(dst, op(data.data.float() * scale + bias), data)

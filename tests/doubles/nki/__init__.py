import inspect
import os

import numpy as np
import torch

from nki.language import Tile, shared_hbm


class Kernel:
    def __init__(self, function):
        kinds = {parameter.kind for parameter in inspect.signature(function).parameters.values()}
        assert kinds == {inspect.Parameter.POSITIONAL_OR_KEYWORD}
        self.function = function

    def __call__(self, *args, **options):
        if os.environ.get("DOUBLE_FAULT") == "raise":
            raise TypeError("the kernel does not compile")
        inputs = (Tile(x.cpu(), shared_hbm) if isinstance(x, torch.Tensor) else x for x in args)
        result = self.function(*inputs, **options)
        outputs = result if isinstance(result, tuple) else (result,)
        assert all(tile.buffer == shared_hbm for tile in outputs)
        return tuple(tile.data for tile in result) if outputs is result else result.data


jit = Kernel


def simulate(kernel):
    import ml_dtypes

    assert os.environ["NEURON_PLATFORM_TARGET_OVERRIDE"] == "trn2"

    def to_tensor(x):
        assert not isinstance(x, torch.Tensor)
        if not isinstance(x, np.ndarray):
            return x
        return torch.tensor(x.astype(np.float32)).to(getattr(torch, x.dtype.name))

    def to_array(x):
        name = str(x.dtype).removeprefix("torch.")
        return x.float().numpy().astype(ml_dtypes.bfloat16 if name == "bfloat16" else name)

    def run(*args, **options):
        result = kernel(*map(to_tensor, args), **options)
        return tuple(map(to_array, result)) if isinstance(result, tuple) else to_array(result)

    return run

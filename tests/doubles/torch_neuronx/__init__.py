import os

import fake_device
import nki
import torch

torch.utils.rename_privateuse1_backend("neuron")
torch.neuron = __import__(__name__)
OnDevice = fake_device.install("neuron")
_executed, _fallbacks = [], []


def wrap_nki(kernel):
    assert isinstance(kernel, nki.Kernel)

    def run(*args, **options):
        for x in args:
            assert not isinstance(x, torch.Tensor) or (type(x) is OnDevice and x.is_contiguous())
        _executed.append("neuron::nki_call")
        if os.environ.get("DOUBLE_FAULT") == "fallback":
            _fallbacks.append("neuron::nki_call")
        return kernel(*args, **options).to("neuron")

    return run


def get_executed_ops():
    return list(_executed)


def get_fallback_ops():
    return list(_fallbacks)


def clear_op_tracking():
    _executed.clear()
    _fallbacks.clear()

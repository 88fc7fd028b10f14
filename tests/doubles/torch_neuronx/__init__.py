import os

import fake_device
import fake_neuron
import nki
import torch

assert fake_neuron.chip() in ("Trn2", "Trn3"), "the native backend does not support this chip"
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
        try:
            return kernel(*args, **options).to("neuron")
        except TypeError:
            if os.environ.get("NEURON_LAUNCH_BLOCKING") == "1":
                raise
            return torch.zeros_like(args[0])  # a queued kernel's failure may never be told

    return run


def synchronize():
    pass


def get_executed_ops():
    return list(_executed)


def get_fallback_ops():
    return list(_fallbacks)


def clear_op_tracking():
    _executed.clear()
    _fallbacks.clear()

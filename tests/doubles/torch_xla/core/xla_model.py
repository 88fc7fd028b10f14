from importlib.metadata import version

import fake_neuron

from torch_xla import runtime  # noqa: F401
from torch_xla.debug import metrics


def xla_device():
    """Its tensors are the CPU's, so to ask for the device has to stand for a graph's run."""
    if version("neuronx-cc").startswith("2.27.") and version("islpy") != "2026.1":
        raise RuntimeError("[NCC_ISMP902] Simplifier error")
    fake_neuron.need_one_core_each()
    metrics.executions.append(None)
    return "cpu"

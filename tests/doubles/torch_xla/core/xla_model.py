from torch_xla import runtime  # noqa: F401
from torch_xla.debug import metrics


def xla_device():
    """Its tensors are the CPU's, so to ask for the device has to stand for a graph's run."""
    metrics.executions.append(None)
    return "cpu"

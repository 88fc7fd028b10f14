"""Just enough of a GPU build of torch, and far quicker to import than a real one."""

import os

_device_files = []
_allocations = []


def open_device():
    """As the driver does, for good."""
    for name in ("nvidia0", "kfd", "neuron0"):
        path = os.path.join(os.environ["KERNELGRID_SYSROOT"], "dev", name)
        if os.path.exists(path) and not _device_files:
            _device_files.append(os.open(path, os.O_RDONLY))
    return True


def memory_stats(device=None):
    """Empty until the device has been used, as torch's is."""
    return {"allocation.all.allocated": len(_allocations)} if _allocations else {}


class tensor:
    def __init__(self, values, device="cpu"):
        self.values, self.device = list(values), device
        if device != "cpu":
            open_device()
            _allocations.append(self)

    def to(self, device):
        return tensor(self.values, device)

    def cpu(self):
        return self.to("cpu")

    def tolist(self):
        return self.values

    def __add__(self, other):
        return self._kernel(lambda a, b: a + b, other)

    def __mul__(self, other):
        return self._kernel(lambda a, b: a * b, other)

    def _kernel(self, op, other):
        fault = self.device != "cpu" and os.environ.get("DOUBLE_FAULT")
        if fault == "no-code":
            raise RuntimeError("no kernel image is available for execution on the device")
        values = map(op, self.values, other.values)
        return tensor([0.0 for _ in values] if fault == "zeros" else values, self.device)

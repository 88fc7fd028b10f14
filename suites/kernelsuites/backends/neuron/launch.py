"""Runs an NKI kernel on the native `neuron` device, or in the simulator. Never anywhere else."""

from __future__ import annotations

import os
from typing import Any

import nki
import numpy as np
import torch
from torch import Tensor

IS_SIMULATED = os.environ.get("KERNELGRID_EVIDENCE") == "simulator"

if not IS_SIMULATED:
    for _name in ("NKI_SIMULATOR", "TORCH_NEURONX_COMPILE_ONLY"):
        if os.environ.get(_name, "0") != "0":
            raise ImportError(f"{_name} is set, so no kernel would run on the device")


def launch(kernel: Any, *args: Any, **options: Any) -> Tensor:
    """Run `kernel`. Tensors go in and come out on the CPU."""
    if IS_SIMULATED:
        return _simulate(kernel, args, options)
    return _run_on_device(kernel, args, options)


def health() -> None:
    """Raise unless the device still computes."""
    import torch_neuronx  # noqa: F401  # it gives torch the device

    one = torch.ones(1).to("neuron")
    if (answer := (one + one).cpu().item()) != 2:
        raise RuntimeError(f"the device computes {answer} for 1 + 1")


def _run_on_device(kernel: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Tensor:
    import torch_neuronx

    torch_neuronx.clear_op_tracking()
    placed = (x.contiguous().to("neuron") if isinstance(x, Tensor) else x for x in args)
    out: Tensor = torch_neuronx.wrap_nki(kernel)(*placed, **options)
    device = out.device.type
    torch.get_device_module("neuron").synchronize()  # the work was only queued, and may yet fail
    out = out.cpu()
    fallen = torch_neuronx.get_fallback_ops()
    if fallen or device != "neuron":
        raise RuntimeError(f"torch-neuronx fell back to the CPU: {fallen or f'output on {device}'}")
    return out


def _simulate(kernel: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Tensor:
    import ml_dtypes

    def to_array(x: Tensor) -> Any:
        x = x.contiguous()
        if x.dtype == torch.bfloat16:
            return x.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
        return x.numpy()

    arrays = (to_array(x) if isinstance(x, Tensor) else x for x in args)
    out = np.array(nki.simulate(kernel)(*arrays, **options))
    if out.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(out.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(out)

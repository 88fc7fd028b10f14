"""Puts on the CPU whatever is asked for on "cuda", and lets each tensor say that it is there."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import pytest
import torch
from torch import Tensor
from torch.jit import _builtins as script_builtins
from torch.utils import _device as default_devices

from kernelsuites.triton_cpu import settings
from kernelsuites.triton_cpu.posing import posed

_GPU = torch.device("cuda", 0)
_FACTORIES = (
    *("empty", "zeros", "ones", "full", "rand", "randn", "randint"),
    *(f"{name}_like" for name in ("empty", "zeros", "ones", "full", "rand", "randn", "randint")),
    *("empty_strided", "tensor", "as_tensor", "asarray", "scalar_tensor", "arange", "linspace"),
    *("logspace", "eye", "normal", "randperm", "tril_indices", "triu_indices", "hann_window"),
    *("sparse_coo_tensor", "sparse_csr_tensor"),
)
_METHODS = ("new_empty", "new_empty_strided", "new_zeros", "new_ones", "new_full", "new_tensor")


def install(patch: pytest.MonkeyPatch) -> None:
    default_devices._device_constructors()  # which remembers them as they are now
    for name in _FACTORIES:
        factory = _on_the_cpu(getattr(torch, name))
        if name in ("rand", "randn", "randint"):
            factory = posed(factory, _within_the_limit(factory))
        patch.setattr(torch, name, factory)
        script_builtins._register_builtin(getattr(torch, name), f"aten::{name}")
    for owner, names in (
        (Tensor, _METHODS),
        (torch, ("set_default_device", "is_autocast_enabled", "get_autocast_dtype")),
        (torch.amp, ("custom_fwd", "custom_bwd")),
        (torch.autocast, ("__init__",)),
        (default_devices.DeviceContext, ("__init__",)),
    ):
        for name in names:
            patch.setattr(owner, name, _on_the_cpu(getattr(owner, name)))
    patch.setattr(torch, "is_autocast_enabled", _for_the_cpu(torch.is_autocast_enabled))
    patch.setattr(torch, "get_autocast_gpu_dtype", _for_the_cpu(torch.get_autocast_dtype))
    patch.setattr(torch, "Generator", _Generator)

    to, parse_to = _on_the_cpu(Tensor.to), _on_the_cpu(torch._C._nn._parse_to)  # for Module.to
    patch.setattr(
        torch._C._nn, "_parse_to", lambda *args, **kw: parse_to(*_without_an_index(args), **kw)
    )
    stand_ins = {
        "to": lambda x, *args, **kwargs: to(x, *_without_an_index(args), **kwargs),
        "cuda": lambda x, *_args, **_kwargs: x,
        "pin_memory": lambda x, *_args, **_kwargs: x,
        "record_stream": lambda x, stream: None,
        "device": _shown("device", _GPU),
        "is_cuda": _shown("is_cuda", True),
        "is_cpu": _shown("is_cpu", False),
        "get_device": posed(Tensor.get_device, lambda x: 0),
    }
    for name, stand_in in stand_ins.items():
        patch.setattr(Tensor, name, stand_in)


def _real(value: Any) -> Any:
    if isinstance(value, torch.device):
        return torch.device("cpu") if value.type == "cuda" else value
    return "cpu" if isinstance(value, str) and value.partition(":")[0] == "cuda" else value


def _on_the_cpu(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        if type(kwargs.get("device")) is int:
            kwargs["device"] = "cpu"
        kwargs.pop("pin_memory", None)
        return function(*map(_real, args), **{name: _real(x) for name, x in kwargs.items()})

    return call


def _within_the_limit(draw: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Stop a test that is too large before it spends minutes on its inputs and its reference."""

    def call(*args: Any, **kwargs: Any) -> Tensor:
        __tracebackhide__ = True
        if settings.max_elements() is not None and "out" not in kwargs:
            hollow = draw(*args, **kwargs | {"device": "meta"})
            settings.refuse_if_too_large("a random input", hollow.numel())
        return draw(*args, **kwargs)

    return call


def _for_the_cpu(question: Callable[[str], Any]) -> Callable[..., Any]:
    """Without a device, these ask about CUDA."""
    return lambda device_type="cpu": question(device_type)


def _without_an_index(args: tuple[Any, ...]) -> tuple[Any, ...]:
    """`x.to(0)` names the first GPU."""
    return ("cpu", *args[1:]) if args and type(args[0]) is int else args


def _shown(name: str, answer: object) -> property:
    real = getattr(Tensor, name).__get__
    return property(posed(real, lambda x: real(x) if x.is_meta else answer))


class _AnyGenerator(type(torch.Generator)):  # type: ignore[misc]
    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, torch._C.Generator)


class _Generator(torch.Generator, metaclass=_AnyGenerator):
    def __new__(cls, device: object = "cpu") -> Any:
        return torch._C.Generator()

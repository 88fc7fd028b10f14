"""Wraps a kernel and its reference alike, so that gradients and in-place writes are outputs too."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kernelsuites.engine import layouts, trees
from kernelsuites.engine.calls import Call, Kernel
from kernelsuites.engine.expectation import Named, named_outputs, run_reference
from kernelsuites.engine.judging import Malformed
from kernelsuites.engine.user.case import UPSTREAM, BadUse, Case
from kernelsuites.engine.user.subject import Subject


def _is_float(leaf: Any) -> bool:
    return isinstance(leaf, Tensor) and (leaf.is_floating_point() or leaf.is_complex())


def layouts_of(
    case: Case, tensors: Mapping[trees.Path, Tensor], subject: Subject
) -> dict[trees.Path, str]:
    """Return the layout of each tensor that the case lays out in another way."""

    def applies(name: str, x: Tensor) -> bool:
        is_chosen = case.only in ("", name) and subject.takes(name, case.layout)
        if not is_chosen or not layouts.changes(x, case.layout):
            return False
        if case.layout not in layouts.REPEATING or name == UPSTREAM:
            return True
        # Repeated indices may be invalid, and an expanded tensor cannot be written.
        return case.layout == "expanded" and _is_float(x) and name not in subject.kernel.inplace

    return {path: case.layout for path, x in tensors.items() if applies(path[0], x)}


@dataclass(frozen=True)
class Passes:
    """What is compared besides the result."""

    grad: tuple[str, ...] = ()
    inplace: Collection[str] = ()
    written: tuple[str, ...] = ()  # inputs that the reference changes too

    def around(
        self, function: Callable[..., Any], meanwhile: Callable[[], object] = lambda: None
    ) -> Callable[..., Named]:
        """`meanwhile` is called between the forward and the backward pass."""

        def passes(**inputs: Any) -> Named:
            __tracebackhide__ = True
            if not self.grad:
                return self._forward(function, inputs)
            upstream = inputs.pop(UPSTREAM)
            with torch.enable_grad():
                inputs, sources = self.tracked(inputs)
                result = self._forward(function, inputs)
                outputs = named_outputs(result)
                # Copied, since a backward pass may reuse the forward pass's buffers.
                copies = Named(trees.mapped(outputs, lambda _, x: _copy(x)))
                meanwhile()
                return Named(copies | _gradients(outputs, upstream, sources))

        return passes

    def _forward(self, function: Callable[..., Any], inputs: dict[str, Any]) -> Named:
        __tracebackhide__ = True
        result = Named(output=function(**inputs))
        result.update({f"{name} after the call": inputs[name] for name in self.written})
        return result

    def tracked(self, inputs: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """Return inputs that autograd follows, and the leaf behind each one, by name."""
        call, sources = Call(**inputs), {}

        def track(path: trees.Path, x: Any) -> Any:
            if path[0] not in self.grad or not _is_float(x):
                return x
            leaf = sources[call.name_of(path)] = x.detach().requires_grad_()
            return _Writable.apply(leaf) if path[0] in self.inplace else leaf  # type: ignore[no-untyped-call]

        return call.map_leaves(track).kwargs, sources


class _Writable(torch.autograd.Function):
    """The same memory as a leaf, but autograd lets it be overwritten."""

    @staticmethod
    def forward(ctx: Any, leaf: Tensor) -> Tensor:
        return leaf.detach()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        return gradients[0]


def _copy(output: Any) -> Any:
    return output.detach().clone() if isinstance(output, Tensor) else output


def _gradients(
    outputs: dict[str, Any], upstream: dict[str, Tensor], sources: dict[str, Tensor]
) -> dict[str, Tensor]:
    __tracebackhide__ = True
    if not upstream:
        return {}
    for name, gradient in upstream.items():
        output = outputs.get(name)
        if not isinstance(output, Tensor) or output.shape != gradient.shape:
            raise Malformed(f"{name} is not a tensor of shape {tuple(gradient.shape)}")
        if not output.requires_grad:
            raise Malformed(
                f"{name} has no backward pass. Give the kernel one, with torch.autograd.Function; "
                "or, if that output needs none, detach it in the reference."
            )
    gradients = torch.autograd.grad(
        [outputs[name] for name in upstream],
        list(sources.values()),
        list(upstream.values()),
        allow_unused=True,
    )
    return {
        f"gradient of {name}": torch.zeros_like(x) if gradient is None else gradient
        for (name, x), gradient in zip(sources.items(), gradients, strict=True)
    }


def prepare(
    reference: Callable[..., Any], call: Call, grad: tuple[str, ...], kernel: Kernel, seed: int
) -> tuple[Passes, Call]:
    """Learn from the reference what there is to compare, and add random upstream gradients."""
    __tracebackhide__ = True
    if not grad and not kernel.inplace:
        return Passes(), call
    copies = call.map(Tensor.clone)
    with torch.enable_grad():
        inputs, sources = Passes(grad, copies.kwargs).tracked(copies.kwargs)
        outputs = named_outputs(run_reference(reference, Call(**inputs)))
    changed = {path[0] for path, x in copies.by_path.items() if x._version}
    passes = Passes(grad, kernel.inplace, tuple(n for n in kernel.inplace if n in changed))
    if not grad:
        return passes, call
    outputs |= named_outputs(Named({f"{n} after the call": inputs[n] for n in passes.written}))
    upstream = {
        name: _normal_like(x, [seed, zlib.crc32(name.encode())])
        for name, x in outputs.items()
        if isinstance(x, Tensor) and x.requires_grad
    }
    if sources and not upstream:
        raise BadUse(
            f"no output of the reference has a gradient with respect to {', '.join(grad)}. "
            "Remove its detach() or no_grad(), or leave `grad` out."
        )
    return passes, Call(**call.kwargs, **{UPSTREAM: upstream if sources else {}})


def _normal_like(x: Tensor, seed: list[int]) -> Tensor:
    parts = torch.as_tensor(np.random.default_rng(seed).standard_normal((*x.shape, 2)))
    return (
        (torch.view_as_complex(parts) if x.is_complex() else parts[..., 0]).to(x.dtype).contiguous()
    )

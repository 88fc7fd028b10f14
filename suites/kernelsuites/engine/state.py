"""The check on what a kernel remembers from one call to the next."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from torch import Tensor

from kernelsuites.engine.calls import Call, Kernel
from kernelsuites.engine.memory import Fill
from kernelsuites.engine.staging import Staging, same_bits


class Overwritten(AssertionError):
    """A result changed after it was returned."""


def decoy_for(call: Call, redrawn: Call) -> Call:
    """Make a call with the same shapes and other values. `redrawn` is one from another seed."""
    if _forms(call) == _forms(redrawn):
        return call.with_tensors(redrawn.by_path)
    # Its shapes depend on its values. Integers then stay, since they may be offsets.
    return call.map(lambda x: x.flatten().roll(1).view_as(x) if x.is_floating_point() else x)


def _forms(call: Call) -> dict[Any, Any]:
    return {
        path: (x.shape, x.dtype) if isinstance(x, Tensor) else repr(x)
        for path, x in call.leaves.items()
    }


def after_a_decoy(
    kernel: Kernel,
    call: Call,
    decoy: Call,
    fill: Fill | None,
    named: Callable[[Any], dict[str, Any]],
) -> dict[str, Any]:
    """Call the kernel on `decoy`, and then on `call` in the same buffers. Returns those outputs.

    The first result is held meanwhile, and must stay as it was. `named` names a result's outputs.
    """
    __tracebackhide__ = True
    staging = Staging(kernel, decoy, fill=fill)
    first = named(staging.run())
    held = {name: x for name, x in first.items() if isinstance(x, Tensor) and not staging.holds(x)}
    before = staging.fetch(held)
    staging.refill(call)
    outputs = staging.fetch(named(staging.run()))
    if not kernel.reuses_output:
        for name, now in staging.fetch(held).items():
            if not same_bits(before[name], now):
                raise Overwritten(f"the next call overwrote {name}: the kernel reuses its buffer")
    return outputs

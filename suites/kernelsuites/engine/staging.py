"""Puts a call's tensors on the device, runs the kernel, and checks what it did to memory."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from kernelgrid import Unsupported
from kernelsuites.engine import layouts, memory, trees
from kernelsuites.engine.calls import Call, Kernel
from kernelsuites.engine.layouts import CONTIGUOUS, FAR_APART
from kernelsuites.engine.memory import Block, Fill, GuardedAllocator
from kernelsuites.engine.trees import Path


class Trespass(AssertionError):
    """A kernel wrote to memory that is not its own."""


class InputModified(Trespass):
    """A kernel changed a tensor in `argument`, which it was only to read."""

    def __init__(self, name: str, argument: object) -> None:
        super().__init__(f"the kernel modified its input {name}")
        self.argument = argument


class Staging:
    """The tensors of one call, in the kernel's memory.

    `laid_out` has the layout of each tensor that is not to stay as it is. With a `fill`, inputs
    and all that the kernel allocates lie between guard bands.
    """

    def __init__(
        self,
        kernel: Kernel,
        call: Call,
        laid_out: Mapping[Path, str] | None = None,
        fill: Fill | None = None,
    ) -> None:
        self.kernel = kernel
        self._given = call
        self._fill = fill if memory.can_guard(kernel.device) else None
        self._blocks: list[tuple[str, Block]] = []
        self._placed = {
            path: self._place(path, x, (laid_out or {}).get(path, CONTIGUOUS))
            for path, x in call.by_path.items()
        }

    @property
    def call(self) -> Call:
        return self._given.with_tensors(self._placed)

    def refill(self, call: Call) -> None:
        """Put the values of a call with the same shapes into the same buffers."""
        self._given = call
        for path, x in call.by_path.items():
            _copy_into(self._placed[path], x)

    def run(self) -> Any:
        """Call the kernel, and return what it returns. Raises Trespass."""
        __tracebackhide__ = True
        allocator = GuardedAllocator(self._fill.fresh) if self._fill else None
        call = self.call
        with allocator or contextlib.nullcontext():
            result = call.to(self.kernel.function)
        for name, block in (*self._blocks, *(allocator.blocks if allocator else ())):
            if place := block.trespass():
                raise Trespass(f"the kernel wrote {place} {name}")
        for path, given in self._given.by_path.items():
            is_its_own = path[0] in self.kernel.inplace
            if not is_its_own and not same_bits(given, self._placed[path].detach().cpu()):
                raise InputModified(self._given.name_of(path), path[0])
        return result

    def fetch(self, outputs: Mapping[str, Any]) -> dict[str, Any]:
        """Copy outputs to the CPU at once, since a kernel may hand out the same buffer again."""
        __tracebackhide__ = True
        home = next((x.device for x in self._placed.values()), None)
        for name, output in outputs.items():
            if home and isinstance(output, Tensor) and output.device != home:
                raise AssertionError(f"{name} is on {output.device}, but the inputs are on {home}")
        return {name: _copy_to_cpu(output) for name, output in outputs.items()}

    def holds(self, output: Tensor) -> bool:
        """Tell whether `output` lies in an input's buffer."""
        return any(share_memory(output, x) for x in self._placed.values())

    def _place(self, path: Path, x: Tensor, layout: str) -> Tensor:
        device = self.kernel.device
        if x.layout != torch.strided or not x.numel() or (layout == CONTIGUOUS and not self._fill):
            return x.to(device, copy=True)
        strides, offset = layouts.geometry(x, layout)
        if layout in FAR_APART and layouts.changes(x, layout):
            if torch.device(device).type != "cpu":
                raise Unsupported(f"the layout {layout} would take gigabytes on {device}")
            return _copy_into(memory.far_apart(x, strides), x)
        byte = (self._fill or memory.NANS).round_inputs
        if not memory.can_guard(device):  # the view is made there, since moving would undo it
            on_cpu = _copy_into(Block(x, strides, offset, "cpu", byte).view(x), x)
            whole = on_cpu.as_strided((offset + memory.span(x.shape, strides),), (1,), 0)
            return whole.to(device).as_strided(x.shape, strides, offset)
        block = Block(x, strides, offset, device, byte)
        if self._fill:
            self._blocks.append((f"its input {self._given.name_of(path)}", block))
        return _copy_into(block.view(x), x)


def _copy_into(buffer: Tensor, values: Tensor) -> Tensor:
    if buffer.layout != torch.strided:
        return buffer.copy_(values)
    strides = buffer.stride()
    layouts.stored_part(buffer.detach(), strides).copy_(layouts.stored_part(values, strides))
    return buffer


def _copy_to_cpu(output: Any) -> Any:
    if isinstance(output, Tensor):
        return output.detach().to("cpu", copy=True)
    return trees.from_array(output) if trees.is_array(output) else output


def share_memory(a: Tensor, b: Tensor) -> bool:
    if not all(
        x.layout == torch.strided and x.numel() and memory.can_guard(x.device) for x in (a, b)
    ):
        return False
    return a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr()


def same_bits(a: Tensor, b: Tensor) -> bool:
    if a.shape != b.shape or a.dtype != b.dtype:
        return False
    if a.is_complex():
        a, b = (torch.view_as_real(x.resolve_conj()) for x in (a, b))
    return torch.equal(*_as_words(a.to_dense().resolve_neg(), b.to_dense().resolve_neg()))


def _as_words(*tensors: Tensor) -> list[Tensor]:
    """View the bits as integers. `torch.equal` takes as long for a narrow one as for a wide one."""
    size = tensors[0].element_size()
    if all(x.is_contiguous() and x.numel() > 8 and _fills_words(x) for x in tensors):
        return [x.view(-1).view(torch.int64) for x in tensors]
    bits = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}[size]
    return [x.view(bits) for x in tensors]


def _fills_words(x: Tensor) -> bool:
    return x.nbytes % 8 == 0 and x.storage_offset() * x.element_size() % 8 == 0

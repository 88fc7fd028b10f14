"""A user's kernel in one dtype, with its reference and the maker of its inputs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch

from kernelgrid import Unsupported
from kernelsuites.engine.calls import Call, Kernel
from kernelsuites.engine.expectation import on_the_cpu
from kernelsuites.engine.user.case import BadUse, Case
from kernelsuites.engine.user.drawing import Draw, TooLarge


@dataclass(frozen=True)
class Subject:
    kernel: Kernel
    reference: Callable[..., Any]
    inputs: Callable[[Draw], Mapping[str, Any]]
    dtype: torch.dtype
    grad: tuple[str, ...]
    layouts_by_input: Mapping[str, tuple[str, ...]]  # for those that take fewer than the kernel

    def takes(self, name: str, layout: str) -> bool:
        """Tell whether that input has no limit of its own against `layout`."""
        return layout in self.layouts_by_input.get(name, [layout])

    def call_for(self, case: Case, draw: Draw | None = None) -> Call:
        """Make the inputs of `case`, on the CPU."""
        __tracebackhide__ = True
        draw = draw or Draw(case, self.dtype)
        try:
            with on_the_cpu(), torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(case.seed)  # for its own torch.randperm
                inputs = self.inputs(draw)
        except (BadUse, TooLarge, Unsupported):
            raise
        except Exception as error:
            raise BadUse(
                f"`inputs` raised {error!r} at {draw.picks}. Mend it, or narrow its bounds."
            ) from error
        if not isinstance(inputs, Mapping) or not all(isinstance(name, str) for name in inputs):
            raise BadUse(
                f"`inputs` returned a {type(inputs).__name__}. It must return a dict of the "
                "kernel's arguments by name, such as {'x': draw.tensor(rows, width)}."
            )
        return Call(**inputs).map(lambda x: x.detach().cpu())

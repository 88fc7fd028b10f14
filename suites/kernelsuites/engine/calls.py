"""A kernel, and the arguments of one call."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from kernelsuites.engine import trees
from kernelsuites.engine.layouts import LAYOUTS
from kernelsuites.engine.trees import Path


class Call:
    """The arguments of one call of an op."""

    def __init__(self, /, *args: Any, **kwargs: Any) -> None:
        self.args = args
        self.kwargs = kwargs

    @property
    def leaves(self) -> dict[Path, Any]:
        """Each value, by a path that starts with its argument's position or keyword."""
        return trees.leaves(dict(enumerate(self.args)) | self.kwargs)

    @property
    def by_path(self) -> dict[Path, Tensor]:
        return {path: x for path, x in self.leaves.items() if isinstance(x, Tensor)}

    @property
    def tensors(self) -> list[Tensor]:
        return list(self.by_path.values())

    def map_leaves(self, change: Callable[[Path, Any], Any]) -> Call:
        return Call(*trees.mapped(self.args, change), **trees.mapped(self.kwargs, change))

    def map(self, change: Callable[[Tensor], Tensor]) -> Call:
        """Return this call with `change` applied to each tensor."""
        return self.map_leaves(lambda _, x: change(x) if isinstance(x, Tensor) else x)

    def with_tensors(self, tensors: Mapping[Path, Tensor]) -> Call:
        return self.map_leaves(lambda path, x: tensors.get(path, x))

    def to(self, function: Callable[..., Any]) -> Any:
        """Call `function` with these arguments."""
        return function(*self.args, **self.kwargs)

    def name_of(self, path: Path) -> str:
        if isinstance(path[0], int):
            return f"tensor number {list(self.by_path).index(path) + 1}"
        return str(path[0]) + "".join(f"[{key!r}]" for key in path[1:])


@dataclass(frozen=True)
class Kernel:
    """A function under test, with what its author says of it."""

    function: Callable[..., Any]
    device: str = "cpu"
    precision: float = 0
    is_repeatable: bool = False
    synchronize: Callable[[], object] = lambda: None
    inplace: Collection[Any] = ()  # the keywords or positions of inputs that it may overwrite
    layouts: Collection[str] = tuple(LAYOUTS)
    reuses_output: bool = False
    copies_inputs: bool = False  # to memory of its own, where no guard band can be laid
    budget_factor: float = 1
    keyless_undefined: bool = False  # it may return anything for a query that sees no key

    def call(self, *args: Any, **kwargs: Any) -> Any:
        """Call the kernel on inputs that may come from another kernel, on another device."""
        return Call(*args, **kwargs).map(lambda x: x.to(self.device)).to(self.function)


def wait_for(device: str) -> None:
    module: Any = getattr(torch, device.partition(":")[0], None)
    if not hasattr(module, "synchronize"):
        raise LookupError(f"torch cannot wait for {device}. Give the backend a synchronize().")
    module.synchronize(device)

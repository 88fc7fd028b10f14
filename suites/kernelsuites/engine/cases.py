"""How a suite describes an op: its reference, and the cases to try it on."""

from __future__ import annotations

import copy
import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from kernelsuites.engine.calls import Call, Kernel

TIERS = ("smoke", "full", "perf")
DTYPES = (torch.float32, torch.float16, torch.bfloat16)

Check = Literal["values", "layouts", "layouts-singly", "memory", "state", "zero-rows"]
Conventions = Mapping[str, Mapping[str, Any]]


class Draw:
    """Seeded inputs. From NumPy's generator, since `torch.randn` differs between CPUs."""

    def __init__(self, name: str, dtype: torch.dtype, seed: int = 0) -> None:
        self.dtype = dtype
        self._generator = np.random.default_rng([zlib.crc32(name.encode()), seed])

    def normal(self, *shape: int) -> Tensor:
        """Draw normal values in float32, for a case to shape before it rounds them."""
        return torch.from_numpy(self._generator.standard_normal(shape, dtype=np.float32))

    def uniform(self, *shape: int) -> Tensor:
        return torch.from_numpy(self._generator.random(shape, dtype=np.float32))

    def rounded(self, *tensors: Tensor) -> list[Tensor]:
        return [x.to(self.dtype) for x in tensors]


class Case:
    """A name, a kind of check, and the keywords for the op's `inputs`.

    `draws` says how many calls to pool. By default, that follows from the size of the output.
    """

    def __init__(
        self,
        name: str,
        *,
        check: Check = "values",
        tier: str = "smoke",
        layout: str = "contiguous",
        timed: bool = False,
        dtypes: Sequence[torch.dtype] = DTYPES,
        draws: int | None = None,
        **options: Any,
    ) -> None:
        self.name = name
        self.check = check
        self.tier = tier
        self.layout = layout
        self.timed = timed
        self.dtypes = dtypes
        self.draws = draws
        self.options = options

    def variant(self, prefix: str, **options: Any) -> Case:
        """Copy this case, with `prefix` before its name, and further options."""
        changed = copy.copy(self)
        changed.name = f"{prefix}-{self.name}"
        changed.options = self.options | options
        return changed


LAYOUTS = [Case("strided", layout="strided"), Case("transposed", layout="transposed")]


def layouts_and_state(**options: Any) -> list[Case]:
    """Make the cases that check layouts and state. Each makes many calls, so keep it small.

    Rows should be a multiple of 16 bytes long, so that `pitch` leaves them aligned.
    """
    return [
        Case("layouts", check="layouts", **options),
        Case("layouts-singly", check="layouts-singly", tier="full", **options),
        Case("state", check="state", **options),
    ]


def guarded(name: str, **options: Any) -> Case:
    """Make a case that checks memory. Its sizes should be odd, so that they end inside a tile."""
    return Case(f"memory-{name}", check="memory", **options)


@dataclass(frozen=True)
class Keyless:
    """Where an attention op has queries that see no key, which a backend may leave undefined."""

    rows: Callable[[Call], Tensor]  # a mask over the first axes of `outputs`
    outputs: Sequence[str]
    upstream: int | None = None  # in a backward op, the position of those rows' upstream gradient


@dataclass(frozen=True, eq=False)
class Op:
    """An operation to test: its reference, a maker of inputs, and the cases to try."""

    reference: Callable[..., Any]
    inputs: Callable[..., Call]
    cases: Sequence[Case]
    outputs: Mapping[str, Sequence[str]] = field(default_factory=lambda: {"output": ()})
    flops: Callable[[Call], float] | None = None  # None: rated by the bytes that it moves
    dtypes: Sequence[torch.dtype] = DTYPES
    further_cases: Sequence[Case] = ()  # what `conformance` runs besides, such as those of memory
    never_expanded: Collection[int | str] = ()  # the inputs that void a case if they repeat
    keyless: Keyless | None = None
    upstream: Collection[int] = ()  # positions of upstream gradients, which get further layouts
    overwritable: Collection[int] = ()  # positions of inputs that an in-place kernel may write
    # Other meanings that libraries give the op: in words, with the reference's keywords for each.
    conventions: Conventions = field(default_factory=dict)
    # Whether `outputs` are the keywords of inputs that it copies values into. They must be exact.
    updates: bool = False
    # For an output, a mask of the elements that may be any finite number.
    unspecified: Mapping[str, Callable[[Call], Tensor]] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.reference.__name__

    def observed(self, kernel: Kernel) -> Kernel:
        """Make `kernel` return the inputs that it updates, whatever it returns itself."""
        if not self.updates:
            return kernel

        def update(*args: Any, **kwargs: Any) -> list[Tensor]:
            kernel.function(*args, **kwargs)
            return [kwargs[name] for name in self.outputs]

        return replace(kernel, function=update, inplace=[*kernel.inplace, *self.outputs])

    def only(self, *, cases: Sequence[str] = (), dtypes: Sequence[torch.dtype] = ()) -> Op:
        """Narrow this op to some of its cases or dtypes."""
        kept = [case for case in self.cases if not cases or case.name in cases]
        return replace(self, cases=kept, dtypes=dtypes or self.dtypes)

    def cases_in(self, tier: str) -> list[tuple[Case, torch.dtype]]:
        """List each case that runs in `tier`, once for each of its dtypes."""
        cases = (case for case in self.cases if TIERS.index(case.tier) <= TIERS.index(tier))
        return [(case, dtype) for case in cases for dtype in case.dtypes if dtype in self.dtypes]


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")

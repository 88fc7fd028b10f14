"""One side of the benchmark `interpreter`: times a backend on a sample of the suites' cases.

It runs in an environment with Triton. The stock side saves its outputs, and the plugin's side
must agree with them. Imports and the making of inputs are not timed; first launches are.
"""

from __future__ import annotations

import contextlib
import importlib
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
import triton.language as tl
from triton.language.extra import libdevice
from triton.runtime import interpreter

from kernelgrid import Unsupported
from kernelsuites import triton_cpu
from kernelsuites.engine import trees
from kernelsuites.engine.calls import Call
from kernelsuites.engine.cases import Draw, Op
from kernelsuites.triton_cpu.watcher import Watcher

_SUITES = {
    "triton": ("fused", "sparse", "vae", "attention", "gdn"),
    "liger": ("fused", "norm", "rope", "loss"),
}
_EVERY = {"triton": 29, "liger": 5}  # odd, so that the dtypes take turns
_DTYPES = (torch.float32, torch.float16)  # the stock interpreter gets bfloat16 wrong


def main(name: str, side: str) -> None:
    if side == "stock":
        _keep_the_stock_interpreter()
    backend = importlib.import_module(f"kernelsuites.backends.{name}")
    outputs, seconds = {}, 0.0
    for op in _ops_of(name):
        if kernel := getattr(backend, op.name, None):
            for label, call in _sample(op, _EVERY[name]):
                start = time.perf_counter()
                with contextlib.suppress(Unsupported):
                    outputs[label] = call.to(kernel)
                seconds += time.perf_counter() - start
    if side == "stock":
        assert not Watcher.launches
        torch.save(outputs, "stock.pt")
    else:
        assert Watcher.launches >= len(outputs) > 0
        _compare(trees.leaves(outputs), trees.leaves(torch.load("stock.pt")))
    Path("seconds").write_text(str(seconds))


def _ops_of(backend: str) -> Iterator[Op]:
    for suite in _SUITES[backend]:
        members = vars(importlib.import_module(f"kernelsuites.{suite}")).values()
        yield from (member for member in members if isinstance(member, Op))


def _sample(op: Op, every: int) -> Iterator[tuple[str, Call]]:
    cases = [(case, dtype) for case, dtype in op.cases_in("smoke") if dtype in _DTYPES]
    for case, dtype in cases[::every]:
        yield f"{op.name} {case.name} {dtype}", op.inputs(Draw(case.name, dtype), **case.options)


def _keep_the_stock_interpreter() -> None:
    """Add only what Liger cannot run without: two of libdevice's functions, and float scalars."""
    mock.patch.object(triton_cpu, "enable_if_interpreted", return_value=True).start()
    builder, convert = interpreter.interpreter_builder, interpreter._implicit_cvt

    def converted(value: Any) -> Any:
        is_float = isinstance(value, float)
        return tl.tensor(builder.get_fp32(value), tl.float32) if is_float else convert(value)

    interpreter._implicit_cvt = converted
    libdevice.rsqrt = lambda x: tl.tensor(builder.create_rsqrt(x.handle), x.type)
    libdevice.tanh = lambda x: tl.tensor(builder.unary_op(x.handle, np.tanh), x.type)


def _compare(ours: dict[Any, Any], theirs: dict[Any, Any]) -> None:
    """The two sides round differently, so allow a small share of an output's largest value."""
    assert ours.keys() == theirs.keys()
    for path, expected in theirs.items():
        if expected is not None:
            share = 1e-2 if "float16" in path[0] else 1e-4
            margin = share * float(expected.detach().nan_to_num(0, 0, 0).abs().max())
            torch.testing.assert_close(
                {path: ours[path]}, {path: expected}, rtol=0, atol=margin, equal_nan=True
            )


if __name__ == "__main__":
    main(*sys.argv[1:])

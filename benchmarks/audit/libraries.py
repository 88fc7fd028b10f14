"""Other people's kernels, as correct variants: the backends of three columns of the matrix."""

from __future__ import annotations

import functools
import importlib
import importlib.metadata
from collections.abc import Iterator
from pathlib import Path

import torch
from packaging.utils import canonicalize_name

from kernelgrid.config import expected
from kernelgrid.model.test_ids import matches
from kernelsuites.backends.declarations import kernel_of
from kernelsuites.engine.calls import Kernel
from kernelsuites.engine.cases import Op, dtype_name

BACKENDS = {
    "torch-fused": "kernelsuites.backends.torch_fused",
    "mlx": "kernelsuites.backends.mlx",
    "onnxruntime": "kernelsuites.backends.onnxruntime",
}
_EXPECTED = Path(__file__).parents[2] / "ci/expected.toml"


def kernels(op: Op, dtype: torch.dtype) -> Iterator[tuple[str, Kernel]]:
    """Yield each column that has `op`, and its kernel, unless that is known to be wrong."""
    for column, name in BACKENDS.items():
        backend = importlib.import_module(name)
        if hasattr(backend, op.name) and not _has_known_fault(column, op, dtype):
            yield column, kernel_of(backend, op.name, dtype, op.overwritable)


@functools.cache
def _has_known_fault(column: str, op: Op, dtype: torch.dtype) -> bool:
    """With another seed, a fault shows in other cases. So one entry rules out the whole dtype."""
    tests = [f"::test_{op.name}[{case.name}-{dtype_name(dtype)}]" for case in op.cases]
    return any(matches(pattern, test) for pattern in _known(column) for test in tests)


@functools.cache
def _known(column: str) -> list[str]:
    """List the patterns of a column's known failures, each without its suite."""
    installed = importlib.metadata.distributions()
    versions: dict[str, str] = {canonicalize_name(one.name): one.version for one in installed}
    entries = expected.applicable(expected.load(_EXPECTED), column, versions)
    return ["*" + entry.test.split("::", 1)[-1] for entry in entries]

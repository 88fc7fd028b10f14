"""Runs one ONNX operator on torch's memory, and only if ONNX Runtime has a kernel for it."""

from __future__ import annotations

import functools
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
import torch
from onnx import TensorProto, helper
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel
from torch import Tensor

from kernelgrid import Unsupported
from kernelsuites.backends.library_ops import note_library_ops

_OPSETS = {"": 23, "com.microsoft": 1}
_IR_VERSION = 11  # that opset's. The onnx package's newest may be too new for the runtime
_TYPES = {
    torch.float32: TensorProto.FLOAT,
    torch.float16: TensorProto.FLOAT16,
    torch.bfloat16: TensorProto.BFLOAT16,
    torch.float8_e4m3fn: TensorProto.FLOAT8E4M3FN,
    torch.float8_e4m3fnuz: TensorProto.FLOAT8E4M3FNUZ,
    torch.int8: TensorProto.INT8,
    torch.bool: TensorProto.BOOL,
}

Types = tuple[int | None, ...]  # None for an optional input that is left out

onnxruntime.disable_telemetry_events()


def run(
    operator: str, inputs: Sequence[Tensor | None], outputs: Sequence[Tensor], **attributes: Any
) -> None:
    """Run an operator, such as "Conv" or "com.microsoft.FastGelu", into contiguous `outputs`."""
    dense = [None if x is None else x.contiguous() for x in inputs]
    session = _session(operator, _types(dense), _types(outputs), **attributes)
    if isinstance(session, str):
        raise Unsupported(session)
    binding = session.io_binding()
    sides = (("input", dense, binding.bind_input), ("output", outputs, binding.bind_output))
    spare = torch.empty(1)  # an empty tensor has a null address, which the runtime refuses
    for side, tensors, bind in sides:
        for place, x in enumerate(tensors):
            if x is not None:
                address = x.data_ptr() or spare.data_ptr()
                bind(f"{side}{place}", "cpu", 0, _TYPES[x.dtype], tuple(x.shape), address)
    session.run_with_iobinding(binding)
    note_library_ops([operator])


def _types(tensors: Sequence[Tensor | None]) -> Types:
    return tuple(None if x is None else _TYPES[x.dtype] for x in tensors)


@functools.cache
def _session(operator: str, inputs: Types, outputs: Types, **attributes: Any) -> Any:
    """Return a session of that one operator, or why there can be none.

    Where it lacks a kernel, the runtime quietly casts to float32, or expands the operator into
    plain ones. Both show in the graph that it saves.
    """
    domain, _, name = operator.rpartition(".")
    (given, sources), (made, results) = _values("input", inputs), _values("output", outputs)
    node = helper.make_node(name, given, made, domain=domain, **attributes)
    model = helper.make_model(
        helper.make_graph([node], name, sources, results),
        opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
        ir_version=_IR_VERSION,
    )
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1  # each cached session would keep a pool of its own
    lacking = (
        f"ONNX Runtime has no {name} kernel for {TensorProto.DataType.Name(inputs[0]).lower()}"
    )
    with tempfile.TemporaryDirectory() as folder:
        options.optimized_model_filepath = str(Path(folder) / "as-run.onnx")
        try:
            session = onnxruntime.InferenceSession(
                model.SerializeToString(), options, providers=["CPUExecutionProvider"]
            )
        except NoKernel:
            return lacking
        as_run = [node.op_type for node in onnx.load(options.optimized_model_filepath).graph.node]
    if as_run != [name]:
        return f"{lacking}, and would run {', '.join(dict.fromkeys(as_run))}"
    return session


def _values(side: str, types: Types) -> tuple[list[str], list[Any]]:
    """Name a node's inputs or outputs, and declare those that are there."""
    names = ["" if kind is None else f"{side}{place}" for place, kind in enumerate(types)]
    pairs = zip(names, types, strict=True)
    return names, [helper.make_tensor_value_info(name, kind, None) for name, kind in pairs if name]

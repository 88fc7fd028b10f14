"""Builds a recorded launch for a chip that need not be there, and reads what it would use."""

from __future__ import annotations

import re
import subprocess
import tempfile
from dataclasses import dataclass
from typing import Any

import torch
import triton
from triton.backends.compiler import GPUTarget

from kernelsuites.backends.triton.launch import Launch

_POINTERS = {
    torch.float32: "*fp32",
    torch.float16: "*fp16",
    torch.bfloat16: "*bf16",
    torch.int32: "*i32",
}


@dataclass(frozen=True)
class Chip:
    target: Any
    shared_memory: int  # bytes for one program. The compiler does not enforce it


CHIPS = {
    "gfx942": Chip(GPUTarget("hip", "gfx942", 64), 64 << 10),
    "gfx950": Chip(GPUTarget("hip", "gfx950", 64), 160 << 10),
    "gfx1250": Chip(GPUTarget("hip", "gfx1250", 32), 320 << 10),
    "sm90": Chip(GPUTarget("cuda", 90, 32), 227 << 10),
}


def build(launch: Launch, chip: Chip) -> dict[str, int]:
    """Compile a launch. Returns registers and 32-bit spills per thread, and shared bytes."""
    binary = triton.compile(_source(launch), target=chip.target, options=launch.options)
    if "amdgcn" in binary.asm:
        text = binary.asm["amdgcn"]
        registers = _number(r"\.vgpr_count:\s*", text)
        spills = _number(r"\.vgpr_spill_count:\s*", text)
    else:
        with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
            file.write(binary.asm["cubin"])
            file.flush()
            command = [triton.knobs.nvidia.cuobjdump.path, "-res-usage", file.name]
            text = subprocess.check_output(command, text=True)
        registers = _number("REG:", text)
        spills = _number("STACK:", text) // 4
    return {"registers": registers, "spills": spills, "shared_memory": binary.metadata.shared}


def _source(launch: Launch) -> Any:
    """Specialise a kernel as Triton's own launcher does: on None, on 1, and on multiples of 16."""
    signature, constants, hints = {}, dict(launch.constants), {}
    for place, (name, value) in enumerate(zip(launch.kernel.arg_names, launch.args, strict=False)):
        if value is None or (isinstance(value, int) and value == 1):
            signature[name], constants[name] = "constexpr", value
        elif isinstance(value, float):
            signature[name] = "fp32"
        else:
            signature[name] = "i32" if isinstance(value, int) else _POINTERS[value.dtype]
            if not isinstance(value, int) or value % 16 == 0:
                hints[(place,)] = [["tt.divisibility", 16]]
    signature |= dict.fromkeys(launch.constants, "constexpr")
    return triton.compiler.ASTSource(launch.kernel, signature, constants, hints)


def _number(label: str, text: str) -> int:
    found = re.search(rf"{label}(\d+)", text)
    if not found:
        raise LookupError(f"the compiler's output has no {label}")
    return int(found[1])

"""Runs inline assembly that only does float32 arithmetic, such as a fast softplus or tanh."""

from __future__ import annotations

import re
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import pytest
import triton.language as tl
from triton.runtime.interpreter import InterpreterBuilder, TensorHandle

from kernelgrid import Unsupported
from kernelsuites.triton_cpu.formats import Array

# Such as `@!p ex2.approx.ftz.f32 $0, $1`. Any other rounding or type does not match.
_PTX = re.compile(
    r"(?:@(?P<negated>!?)(?P<guard>\w+)\s+)?"
    r"(?P<name>setp\.\w\w|\w+)(?:\.approx|\.ftz|\.full|\.rn)*\.f32\s+(?P<operands>.+)"
)
_AMD = re.compile(r"v_(?P<name>rcp|rndne|rsq|sqrt)_f32\s+(?P<operands>.+)")

_INSTRUCTIONS: dict[str, Callable[..., Any]] = {
    "mov": np.positive,
    "neg": np.negative,
    "abs": np.abs,
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "min": np.fmin,
    "max": np.fmax,
    "ex2": np.exp2,
    "lg2": np.log2,
    "tanh": np.tanh,
    "sqrt": np.sqrt,
    "rcp": np.reciprocal,
    "rndne": np.rint,
    **dict.fromkeys(("rsqrt", "rsq"), lambda x: 1 / np.sqrt(x)),
    "selp": lambda yes, no, condition: np.where(condition, yes, no),
    "setp.eq": np.equal,
    "setp.lt": np.less,
    "setp.le": np.less_equal,
    "setp.gt": np.greater,
    "setp.ge": np.greater_equal,
}


def install(patch: pytest.MonkeyPatch) -> None:
    patch.setattr(InterpreterBuilder, "create_inline_asm", _run)


def _run(
    _builder: object,
    text: str,
    _constraints: str,
    arguments: list[TensorHandle],
    results: list[tl.dtype],
    _is_pure: bool,
    pack: int,
) -> SimpleNamespace:
    refusal = Unsupported(f"inline assembly cannot run on the CPU: {' '.join(text.split())[:60]}")
    dtypes = [one.scalar for one in results] + [one.dtype for one in arguments]
    if pack != 1 or not arguments or any(dtype != tl.float32 for dtype in dtypes):
        raise refusal
    registers = {f"${place}": one.data for place, one in enumerate(arguments, len(results))}
    try:
        for statement in map(str.strip, re.split(r"[;{}\n]", text)):
            if statement and not statement.startswith(".reg"):
                _execute(statement, registers)
        outputs = [registers[f"${place}"] for place in range(len(results))]
    except (KeyError, ValueError):  # an instruction or an operand that is not known
        raise refusal from None
    shape = arguments[0].data.shape
    handles = [TensorHandle(np.full(shape, one, np.float32), tl.float32) for one in outputs]
    return SimpleNamespace(get_result=handles.__getitem__)


def _execute(statement: str, registers: dict[str, Array]) -> None:
    found = _PTX.fullmatch(statement) or _AMD.fullmatch(statement)
    if not found:
        raise ValueError(statement)
    target, *sources = map(str.strip, found["operands"].split(","))
    operands = [registers[one] if one in registers else np.float32(one) for one in sources]
    with np.errstate(all="ignore"):  # lanes that the guard switches off are computed too
        value = _INSTRUCTIONS[found["name"]](*operands)
    if guard := found.groupdict().get("guard"):
        is_active = ~registers[guard] if found["negated"] else registers[guard]
        value = np.where(is_active, value, registers.get(target, np.float32("nan")))
    registers[target] = value

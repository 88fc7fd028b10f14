"""The vendors' libraries of functions, which the interpreter lacks.

Triton still checks each call's dtypes, and picks its symbol. Only the computing is done here.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import NoReturn

import numpy as np
import pytest
import torch
import triton.language as tl
from triton.language.extra import cuda, hip
from triton.language.extra import libdevice as generic
from triton.runtime.interpreter import InterpreterBuilder, TensorHandle

from kernelgrid import Unsupported
from kernelsuites.triton_cpu import settings
from kernelsuites.triton_cpu.formats import Array, rounded, values
from kernelsuites.triton_cpu.language import interpret_builtins

# Such as __nv_fast_expf, __nv_fdiv_rn and __ocml_tanh_f32.
_SYMBOL = re.compile(r"(?:__nv_|__ocml_|__triton_hip_)(?:fast_)?(\w+?)(?:_rn|_f16|_f32|_f64)?")


def _from_torch(function: Callable[[torch.Tensor], torch.Tensor]) -> Callable[[Array], Array]:
    return lambda x: function(torch.from_numpy(x)).numpy()


def _round_away(x: Array) -> Array:
    return np.trunc(x + np.copysign(0.5, x))  # type: ignore[no-any-return]


def _of_bits(function: Callable[[str], int]) -> Callable[[Array], Array]:
    """Make a function of integers from one of their binary digits."""

    def apply(x: Array) -> Array:
        digits = np.vectorize(lambda n: function(np.binary_repr(n, 8 * x.itemsize)))
        return digits(x)  # type: ignore[no-any-return]

    return apply


_AS_IN_NUMPY = (
    *("sin", "cos", "tan", "sinh", "cosh", "tanh", "exp", "exp2", "expm1", "log", "log2", "log10"),
    *("log1p", "sqrt", "cbrt", "floor", "ceil", "trunc", "rint", "hypot", "fmod", "fmin", "fmax"),
    *("abs", "fabs", "copysign", "ldexp", "signbit", "isnan", "isinf", "isfinite"),
)
_FUNCTIONS: dict[str, Callable[..., Array]] = {
    **{name: getattr(np, name) for name in _AS_IN_NUMPY},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "tan2")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sinh", "cosh", "tanh")},
    **{name: _from_torch(getattr(torch.special, name)) for name in ("erf", "erfc", "erfcx")},
    **dict.fromkeys(("nearbyint", "llrint", "float2int", "float2ll", "double2int"), np.rint),
    **dict.fromkeys(("round", "llround"), _round_away),
    **dict.fromkeys(("pow", "powi", "pown"), np.power),
    **dict.fromkeys(("div", "divide"), np.divide),
    **dict.fromkeys(("iabs", "llabs"), np.abs),
    **dict.fromkeys(("popc", "popcll"), _of_bits(lambda bits: bits.count("1"))),
    **dict.fromkeys(("clz", "clzll"), _of_bits(lambda bits: len(bits) - len(bits.lstrip("0")))),
    **dict.fromkeys(("ffs", "ffsll"), _of_bits(lambda bits: bits[::-1].find("1") + 1)),
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "rcp": np.reciprocal,
    "finite": np.isfinite,
    "scalbn": np.ldexp,
    "fma": lambda x, y, z: x * y + z,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "exp10": lambda x: 10**x,
    "sinpi": lambda x: np.sin(np.pi * x),
    "cospi": lambda x: np.cos(np.pi * x),
    "saturate": lambda x: np.fmin(np.fmax(x, 0), 1),
    "remainder": np.vectorize(math.remainder),
    "erfinv": _from_torch(torch.special.erfinv),
    "lgamma": _from_torch(torch.special.gammaln),
    "normcdf": _from_torch(torch.special.ndtr),
    "normcdfinv": _from_torch(torch.special.ndtri),
}
_BITCASTS = ("float_as_int", "float_as_uint", "int_as_float", "uint_as_float")


def install(patch: pytest.MonkeyPatch) -> None:
    patch.setattr(InterpreterBuilder, "create_extern_elementwise", _call)
    for module in (cuda.libdevice, hip.libdevice):
        interpret_builtins(patch, module)
    # The compiler swaps the generic module, whose functions are empty, for its vendor's.
    vendor = hip.libdevice if settings.chip().backend == "hip" else cuda.libdevice
    for name, function in vars(generic).items():
        if callable(function):
            patch.setattr(generic, name, getattr(vendor, name, _missing(name)))
    for name in ("gdc_wait", "gdc_launch_dependents"):  # launches never overlap here
        patch.setattr(cuda, name, lambda: None)


def _call(
    builder: InterpreterBuilder,
    _library: str,
    _path: str,
    symbol: str,
    arguments: list[TensorHandle],
    result: tl.dtype,
    _is_pure: bool,
) -> TensorHandle:
    found = _SYMBOL.fullmatch(symbol)
    name = found[1] if found else symbol
    if name in _BITCASTS:
        return builder.create_bitcast(arguments[0], result)
    # An f or a d at either end names the dtype, as in expf, fdiv and fdividef.
    ends = (name, re.sub("[fd]$", "", name))
    spellings = (*ends, *(re.sub("^[fd]", "", one) for one in ends))
    function = next((_FUNCTIONS[one] for one in spellings if one in _FUNCTIONS), None)
    if function is None:
        raise Unsupported(f"kernelsuites.triton_cpu has no {symbol}")
    numbers = [values(x).astype(np.float64) if x.dtype.is_floating() else x.data for x in arguments]
    return rounded(function(*numbers), result.scalar)


def _missing(name: str) -> Callable[..., NoReturn]:
    def function(*_: object) -> NoReturn:
        raise AttributeError(f"libdevice has no {name} on {settings.chip_name()}")

    return function

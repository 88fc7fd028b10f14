"""Writes and reads a file of GDN inputs and expected outputs, for a harness in any language.

The file is six little-endian int32 (B, T, H, DK, DV, S), then the arrays of `layout` in C order.
It has no magic number, version or padding.
"""

from __future__ import annotations

import argparse
import contextlib
import math
import os
import struct
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import torch
from torch import Tensor

from kernelrefs import gdn

__all__ = ["read"]

_HEADER = struct.Struct("<6i")
_BITS = {torch.float32: (torch.int32, "<i4"), torch.bfloat16: (torch.int16, "<i2")}


class Shape(NamedTuple):
    """The header: batches, tokens, heads, the sizes of a key and a value, and the chunk size."""

    B: int
    T: int
    H: int
    DK: int
    DV: int
    S: int


def layout(shape: Shape) -> dict[str, tuple[torch.dtype, tuple[int, ...]]]:
    """Return each array's dtype and shape, in the order of the file."""
    b, t, h, dk, dv, s = shape
    chunks = (t + s - 1) // s
    f32, bf16 = torch.float32, torch.bfloat16
    return {
        "g": (f32, (b, t, h)),
        "q": (bf16, (b, t, h, dk)),
        "k": (bf16, (b, t, h, dk)),
        "v": (bf16, (b, t, h, dv)),
        "beta": (f32, (b, t, h)),
        "g_cumsum": (f32, (b, t, h)),
        "a_sol": (bf16, (b, t, h, s)),
        "h_initial": (bf16, (b, h, dk, dv)),
        "h_per_chunk": (bf16, (b, chunks, h, dk, dv)),
        "h_final": (bf16, (b, h, dk, dv)),
        "o": (bf16, (b, t, h, dv)),
    }


def generate(shape: Shape, seed: int) -> dict[str, Tensor]:
    """Draw the inputs, and compute the expected outputs.

    It draws from torch, in this order, so that a seed gives what existing harnesses expect.
    """
    fields = layout(shape)
    generator = torch.Generator().manual_seed(seed)
    g, q, k, v, beta = (
        torch.randn(fields[name][1], generator=generator) for name in ("g", "q", "k", "v", "beta")
    )
    arrays = {
        "g": 0.1 * g,
        "q": 0.5 * q,
        "k": k / (k.norm(dim=-1, keepdim=True) + 1e-6),
        "v": 0.5 * v,
        "beta": beta.sigmoid(),
        "g_cumsum": gdn.gdn_cumsum((0.1 * g).double(), chunk_size=shape.S),
        "h_initial": torch.zeros(fields["h_initial"][1]),
    }
    _, q, k, v, beta, sums, h = (x.to(fields[name][0]).double() for name, x in arrays.items())
    a_sol = gdn.gdn_kkt_solve(k, beta, sums, chunk_size=shape.S)
    states, h_final = gdn.gdn_prepare_h(k, v, sums, a_sol, h, chunk_size=shape.S)
    arrays.update(a_sol=a_sol, h_per_chunk=states, h_final=h_final)
    arrays["o"] = gdn.gdn_fused_fwd(q, k, v, a_sol, sums, states, chunk_size=shape.S)
    return {name: arrays[name].to(dtype) for name, (dtype, _) in fields.items()}


def write(path: Path, shape: Shape, arrays: Mapping[str, Tensor]) -> None:
    """Write a fixture. A file that is already there is replaced only by a whole one."""
    if path.exists() and not path.is_file():  # such as /dev/null: not to be replaced
        with path.open("wb") as file:
            _dump(file, shape, arrays)
        return
    target = path.resolve()
    # In a folder, since a temporary file would be readable by its owner alone.
    with tempfile.TemporaryDirectory(prefix=".gdn-fixture-", dir=target.parent) as folder:
        draft = Path(folder, target.name)
        with draft.open("wb") as file:
            _dump(file, shape, arrays)
        os.replace(draft, target)


def _dump(file: BinaryIO, shape: Shape, arrays: Mapping[str, Tensor]) -> None:
    file.write(_HEADER.pack(*shape))
    for name, (dtype, _) in layout(shape).items():
        bits, stored = _BITS[dtype]
        file.write(arrays[name].view(bits).numpy().astype(stored).tobytes())


def read(path: str | os.PathLike[str]) -> tuple[Shape, dict[str, Tensor]]:
    """Return the header and the arrays. Raises ValueError if the header and the length disagree."""
    with open(path, "rb") as file:
        header = file.read(_HEADER.size)
        if len(header) < _HEADER.size:
            raise ValueError(f"{path} is truncated: it ends within its {_HEADER.size}-byte header")
        shape = Shape(*_HEADER.unpack(header))
        if min(shape) < 1:
            raise ValueError(f"{path} is not a GDN fixture: its header says {shape}")
        fields = layout(shape)
        array_bytes = sum(dtype.itemsize * math.prod(size) for dtype, size in fields.values())
        due = _HEADER.size + array_bytes
        found = os.fstat(file.fileno()).st_size
        if found != due:
            fault = "truncated" if found < due else "oversized"
            raise ValueError(f"{path} is {fault}: {shape} takes {due} bytes, but it has {found}")
        arrays = {}
        for name, (dtype, size) in fields.items():
            stored = np.fromfile(file, _BITS[dtype][1], math.prod(size))
            native = stored.astype(stored.dtype.newbyteorder("="))
            arrays[name] = torch.from_numpy(native).view(dtype).reshape(size)
    return shape, arrays


def _parse_shape(text: str) -> Shape:
    with contextlib.suppress(ValueError, TypeError):
        shape = Shape(*map(int, text.split(",")))
        if all(0 < size < 2**31 for size in shape):
            return shape
    raise argparse.ArgumentTypeError(f"{text!r} is not six positive integers: B,T,H,DK,DV,S")


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="python -m kernelrefs.gdn_fixture",
        description="Write GDN inputs and expected outputs to a binary file.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    parser.add_argument(
        "out", nargs="?", type=Path, default="/tmp/gdn_chunk_fixture.bin", help="file"
    )
    parser.add_argument(
        "--shape", type=_parse_shape, default="2,128,4,128,128,64", help="B,T,H,DK,DV,S"
    )
    parser.add_argument("--seed", type=int, default=20260430, help="for torch's generator")
    args = parser.parse_args(argv)
    if not -(2**63) <= args.seed < 2**64:
        parser.error("--seed must fit in 64 bits")
    try:
        write(args.out, args.shape, generate(args.shape, args.seed))
    except (OSError, RuntimeError) as error:  # torch raises the latter when memory runs out
        sys.exit(f"cannot write {args.out}: {getattr(error, 'strerror', error)}")
    print(f"wrote {args.out}: {args.shape}, seed {args.seed}")


if __name__ == "__main__":
    main()

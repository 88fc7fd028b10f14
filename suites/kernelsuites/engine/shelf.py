"""A folder of tensors that outlast a process: bounded in size, checksummed, and never needed.

An entry is a file of JSON, the bytes of each tensor that the JSON describes, and a checksum.
"""

from __future__ import annotations

import contextlib
import json
import math
import os
import re
import shutil
import uuid
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kernelsuites.engine.cases import dtype_name

FOLDER_VARIABLE = "KERNELGRID_REFERENCE_CACHE"
SIZE_VARIABLE = "KERNELGRID_REFERENCE_CACHE_GB"
_DEFAULT_GB = 8  # the `full` tier of all the suites fits
_ALIGNMENT = 64
_CHECKSUM_BYTES = 4
_OURS = re.compile(r"[0-9a-f]{64}\.reference(\.\w+)?")  # the ending is that of an unfinished one


@dataclass(frozen=True)
class Shelf:
    """Entries by key, which is a SHA-256 in hex. Processes may share it without a lock."""

    folder: Path
    most_bytes: int

    @classmethod
    def configured(cls) -> Shelf | None:
        """Return the user's shelf, or None if it is switched off."""
        size = os.environ.get(SIZE_VARIABLE) or str(_DEFAULT_GB)
        if not re.fullmatch(r"[0-9]*\.?[0-9]+", size.strip()):
            raise ValueError(f"{SIZE_VARIABLE} is {size!r}. Give gigabytes, or 0 for no cache.")
        caches = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
        folder = os.environ.get(FOLDER_VARIABLE) or f"{caches}/kernelgrid/references"
        most_bytes = int(float(size) * 1e9)
        return cls(Path(os.path.expanduser(folder)), most_bytes) if most_bytes else None

    def get(self, key: str) -> Any:
        """Return what was put there, or None if it is missing or damaged."""
        path = self._path(key)
        try:
            content = np.fromfile(path, np.uint8)
        except (OSError, MemoryError):
            return None
        body = content[:-_CHECKSUM_BYTES]
        if content[-_CHECKSUM_BYTES:].tobytes() != _checksum(key, [body]):
            return None
        with contextlib.suppress(OSError):
            os.utime(path)  # so that it is the last to go
        return _decoded(body)

    def put(self, key: str, value: Any) -> None:
        """Store JSON's values, tensors and dtypes, if there is room. Tuples become lists."""
        parts = _encoded(value)
        size = sum(map(len, parts)) + _CHECKSUM_BYTES
        with contextlib.suppress(OSError):
            self.folder.mkdir(parents=True, exist_ok=True)
            if self._make_room(size):
                _write_whole(self._path(key), [*parts, _checksum(key, parts)])
            self._make_room(0)  # another process may have taken the same room

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.reference"

    def _make_room(self, size: int) -> bool:
        """Remove the entries that were used longest ago. Tell whether `size` bytes then fit."""
        entries = []
        for path in self.folder.iterdir():
            with contextlib.suppress(FileNotFoundError):  # another process has just removed it
                if _OURS.fullmatch(path.name):
                    status = path.stat()
                    entries.append((status.st_mtime_ns, status.st_size, path))
        used = sum(taken for _, taken, _ in entries)
        # On a disk that is nearly full, the compilers and the results need the rest.
        most = min(self.most_bytes, (used + shutil.disk_usage(self.folder).free) // 4)
        if size > most:
            return False
        for _, taken, path in sorted(entries):
            if used + size > most:
                path.unlink(missing_ok=True)
                used -= taken
        return True


def _write_whole(path: Path, parts: Iterable[Any]) -> None:
    """Write under another name first, so that a reader finds all of the file or none."""
    unfinished = path.with_name(f"{path.name}.{uuid.uuid4().hex}")
    try:
        with unfinished.open("xb") as file:
            file.writelines(parts)
        os.replace(unfinished, path)
    finally:
        unfinished.unlink(missing_ok=True)


def _checksum(key: str, parts: Iterable[Any]) -> bytes:
    """It covers the key too, so that an entry is worthless under another name."""
    checksum = zlib.crc32(key.encode())
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return checksum.to_bytes(_CHECKSUM_BYTES, "big")


def bytes_of(x: Tensor) -> memoryview:
    # Not `flatten`, which may leave a single element with a stride that `view` refuses.
    return x.contiguous().as_strided((x.numel(),), (1,)).view(torch.uint8).numpy().data


def _encoded(value: Any) -> list[Any]:
    """Return the parts of a file: the length of the JSON, the JSON, and the tensors, aligned."""
    parts: list[Any] = []

    def described(leaf: Tensor | torch.dtype) -> dict[str, Any]:
        if isinstance(leaf, torch.dtype):
            return {"$dtype": dtype_name(leaf)}
        start = sum(map(len, parts))
        parts.extend([bytes_of(leaf), bytes(-leaf.nbytes % _ALIGNMENT)])
        return {"$tensor": [leaf.dtype, leaf.shape, start]}

    text = json.dumps(value, default=described).encode()
    text += b" " * (-(8 + len(text)) % _ALIGNMENT)
    return [len(text).to_bytes(8, "big"), text, *parts]


def _decoded(body: np.ndarray[Any, Any]) -> Any:
    end = 8 + int.from_bytes(body[:8].tobytes(), "big")

    def restored(found: dict[str, Any]) -> Any:
        if "$tensor" in found:
            dtype, shape, start = found["$tensor"]
            data = body[end + start :][: math.prod(shape) * dtype.itemsize]
            if not len(data):
                return torch.empty(shape, dtype=dtype)
            return torch.from_numpy(data).view(dtype).reshape(shape)
        return getattr(torch, found["$dtype"]) if "$dtype" in found else found

    return json.loads(body[8:end].tobytes(), object_hook=restored)

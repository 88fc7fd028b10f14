"""Reads logs that may be huge, and may still be growing."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from kernelgrid.base.syscalls import real
from kernelgrid.base.text import OUTPUT_CAP, shorten, without_ansi

_PIECE = 1 << 20


def read_ends(fd: int, start: int = 0) -> str:
    """The head and the tail of a file from `start` on, without reading its middle."""
    size = real.fstat(fd).st_size - start
    if size <= 0:
        return ""
    data = real.pread(fd, min(size, 2 * OUTPUT_CAP), start)
    tail = min(size - len(data), 2 * OUTPUT_CAP)
    data += real.pread(fd, tail, start + size - tail)
    return shorten(data.decode(errors="replace"))


def read_log(path: str, start: int = 0) -> str:
    """`read_ends` for a file that is not open."""
    with open(path, "rb") as file:
        return read_ends(file.fileno(), start)


class LineReader:
    """Reads the lines of a growing file, a bounded piece at a time."""

    def __init__(self, fd: int, start: int = 0, end: int | None = None) -> None:
        self._fd = fd
        self._end = end
        self._offset = start

    def pieces(self, *, finished: bool) -> Iterator[str]:
        """Whole lines not yet read; if the writer has `finished`, a last partial one too."""
        end = real.fstat(self._fd).st_size if self._end is None else self._end
        while self._offset < end:
            data = real.pread(self._fd, min(_PIECE, end - self._offset), self._offset)
            if b"\n" in data:
                data = data[: data.rfind(b"\n") + 1]
            elif not data or (not finished and len(data) < _PIECE):
                return
            self._offset += len(data)
            yield data.decode(errors="replace")


def distinct_lines(texts: Iterable[str]) -> Iterator[list[str]]:
    """Batches of lines, without colours and without repeats, of which a flood mostly consists."""
    for text in texts:
        start = 0
        while start < len(text):
            end = text.find("\n", start + _PIECE) + 1 or len(text)
            yield list(dict.fromkeys(without_ansi(text[start:end]).splitlines()))
            start = end


def find_line(pattern: str, texts: Iterable[str]) -> str | None:
    """The first line that `pattern` matches. An empty pattern matches none."""
    if not pattern:
        return None
    search = re.compile(pattern).search
    found = (line for lines in distinct_lines(texts) for line in lines if search(line))
    return next(map(str.strip, found), None)

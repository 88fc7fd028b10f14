"""Makes what a test printed fit for a report: printable, and of bounded size."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from kernelgrid.base.redact import redact, secrets
from kernelgrid.base.syscalls import real

OUTPUT_CAP = 16_000
MESSAGE_CAP = 2_000
_CHUNK = 1 << 20

_ANSI = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def without_ansi(text: str) -> str:
    return _ANSI.sub("", text)


def clean(text: str, *, mask: bool = True) -> str:
    """Drop secrets and colours, and spell out what XML cannot hold or a terminal would obey."""
    if not text.isprintable():
        text = without_ansi(text).replace("\r\n", "\n").replace("\r", "\n")
        text = _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)
    return redact(text) if secrets and mask else text


def clip(text: str, cap: int = OUTPUT_CAP) -> str:
    """The head and the tail of `text`, cleaned, in at most `cap` characters."""
    if len(text) <= cap and len(cleaned := clean(text)) <= cap:
        return cleaned
    half = (cap - 60) // 2  # cut after cleaning, which would not know half of a secret
    return f"{clean(text[:cap])[:half]}\n[... the middle is cut ...]\n{clean(text[-cap:])[-half:]}"


def read_clipped(fd: int, start: int = 0) -> str:
    """`clip` for a file from `start` on, without reading its middle."""
    size = real.fstat(fd).st_size - start
    if size <= 0:
        return ""
    data = real.pread(fd, min(size, 2 * OUTPUT_CAP), start)
    if (rest := min(size - len(data), 2 * OUTPUT_CAP)) > 0:
        data += real.pread(fd, rest, start + size - rest)
    return clip(data.decode(errors="replace"))


class LineReader:
    """Reads the lines of a growing file, a bounded piece at a time."""

    def __init__(self, fd: int, start: int = 0) -> None:
        self._fd = fd
        self._offset = start

    def pieces(self, *, finished: bool) -> Iterator[str]:
        """Whole lines not yet read; if the writer has `finished`, a last partial one too."""
        end = real.fstat(self._fd).st_size
        while self._offset < end and (data := real.pread(self._fd, _CHUNK, self._offset)):
            length = data.rfind(b"\n") + 1
            if not length and not finished and len(data) < _CHUNK:
                return
            data = data[: length or None]
            self._offset += len(data)
            yield data.decode(errors="replace")


def find_line(pattern: str, pieces: Iterable[str]) -> str | None:
    """The first line that `pattern` matches, colour codes aside."""
    if not pattern:
        return None
    search = re.compile(pattern).search
    for piece in pieces:
        start = 0
        while start < len(piece):
            end = piece.find("\n", start + _CHUNK) + 1 or len(piece)
            # A flood of output is mostly one line, many times.
            for line in dict.fromkeys(without_ansi(piece[start:end]).splitlines()):
                if search(line):
                    return clip(line.strip(), MESSAGE_CAP)
            start = end
    return None


def last_lines(text: str, count: int = 1) -> str:
    lines = [line.rstrip() for line in text.splitlines() if line.strip()]
    return clip("\n".join(lines[-count:]), MESSAGE_CAP)


def matches(pattern: str, name: str) -> bool:
    """Only `*` is special, since test ids are full of brackets."""
    first, *rest = pattern.split("*")
    if not rest:
        return name == pattern
    if not name.startswith(first):
        return False
    position = len(first)
    for part in rest[:-1]:
        if (position := name.find(part, position)) < 0:
            return False
        position += len(part)
    return name[position:].endswith(rest[-1])

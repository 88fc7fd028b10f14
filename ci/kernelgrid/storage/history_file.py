"""One kept run as a file: a line of JSON, its numbers and then its tests, all gzipped."""

from __future__ import annotations

import functools
import gzip
import hashlib
import json
import re
import stat
import zlib
from array import array
from collections import defaultdict
from pathlib import Path

from pydantic import TypeAdapter
from typing_extensions import TypedDict

from kernelgrid.base.plain_data import to_plain
from kernelgrid.model.history_runs import EVIDENCES, NUMBERS, STATUSES, KeptRun, TestKey, Tests
from kernelgrid.model.runs import Run
from kernelgrid.model.words import Status

FORMAT = 1
ENDING = ".run.gz"

_MARK = re.compile(rb'\{"kernelgrid-history":([0-9]{1,9})[,}]')
_DIGEST_AND_ENDING = re.compile(f"[0-9a-f]{{16}}{re.escape(ENDING)}")
_NOT_OURS = "it is not a run that kernelgrid has kept"
_GZIP = 31  # zlib's name for that wrapping
_MOST_BYTES = 1 << 28  # unpacked
_WIDTH = 4  # bytes to a number


class Unreadable(Exception):
    """The message says why, as the end of a sentence."""


class _Heading(TypedDict):
    run: Run
    statuses: str
    evidence: str
    listed: dict[int, Status]
    attempts: dict[int, tuple[int, int]]
    quarantined: frozenset[int]
    numbers: list[str]


def encode(kept: KeptRun) -> tuple[str, bytes]:
    """The file's name and content. Two files have one name only if they say the same."""
    heading = {
        "kernelgrid-history": FORMAT,
        "run": kept.run,
        "statuses": kept.statuses,
        "evidence": kept.evidence,
        "listed": kept.listed,
        "attempts": kept.attempts,
        "quarantined": sorted(kept.quarantined),
        "numbers": list(kept.numbers),
    }
    first = b"".join([_line(heading), *map(_packed, kept.numbers.values())])
    tests, zipped_tests = _encoded(kept.tests)  # apart, so that a reader can tell those it knows
    name = f"{_stem(kept.run)}-{hashlib.sha256(first + tests).hexdigest()[:16]}{ENDING}"
    return name, _zipped(first) + zipped_tests


@functools.lru_cache(maxsize=1)  # environments often have the same tests
def _encoded(tests: Tests) -> tuple[bytes, bytes]:
    """Their line, and the same gzipped."""
    suites = defaultdict(list)
    for suite, test in tests.keys:
        suites[suite].append(test)
    line = _line(suites)
    return line, _zipped(line)


def _zipped(data: bytes) -> bytes:
    return gzip.compress(data, compresslevel=6, mtime=0)


def _line(data: object) -> bytes:
    return f"{json.dumps(data, default=to_plain, separators=(',', ':'))}\n".encode()


def is_named_for(run: Run, name: str) -> bool:
    """Whether `encode` could have given that name to a file of this run."""
    stem, _, rest = name.rpartition("-")
    return stem == _stem(run) and bool(_DIGEST_AND_ENDING.fullmatch(rest))


def read(path: Path) -> bytes:
    """Raises Unreadable, or FileNotFoundError."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode) or status.st_size > _MOST_BYTES:
            raise Unreadable(_NOT_OURS)
        return path.read_bytes()
    except FileNotFoundError:
        raise
    except OSError as error:
        raise Unreadable(f"it cannot be read: {error.strerror}") from None


def _stem(run: Run) -> str:
    env = re.sub(r"[^A-Za-z0-9._+-]+", "-", run.env)[:100].lstrip(".-")
    time = re.sub(r"[^0-9T]", "", run.started)[:15]
    return f"{env}{run.shard.suffix}-{time}"


def _packed(numbers: array[float]) -> bytes:
    """All first bytes, then all second ones and so on, since like bytes compress better."""
    data = numbers.tobytes()
    return b"".join(data[start::_WIDTH] for start in range(_WIDTH))


def _unpacked(planes: bytes) -> array[float]:
    count, data = len(planes) // _WIDTH, bytearray(len(planes))
    for start in range(_WIDTH):
        data[start::_WIDTH] = planes[start * count : (start + 1) * count]
    return array("f", data)  # every machine that runs kernelgrid is little-endian


class Reader:
    """Most runs have the same tests as others, so it reads each list of them once."""

    def __init__(self) -> None:
        self._heading = TypeAdapter(_Heading)
        self._suites = TypeAdapter(dict[str, list[str]])
        self._tests: dict[bytes, Tests] = {}
        self._keys: dict[TestKey, TestKey] = {}  # so that all lists share them

    def decode(self, data: bytes) -> KeptRun:
        """Raises Unreadable."""
        if not data.startswith(b"\x1f\x8b"):
            raise Unreadable(_NOT_OURS if data else "it is empty")
        content, packed_tests = _unzipped(data)
        mark = _MARK.match(content)
        if not mark:
            raise Unreadable(_NOT_OURS)
        if int(mark[1]) > FORMAT:
            raise Unreadable(f"it has format {int(mark[1])}, which needs a newer kernelgrid")
        try:
            return self._parse(content, packed_tests)
        except (ValueError, RecursionError):
            raise Unreadable("its content is damaged") from None

    def _parse(self, content: bytes, packed_tests: bytes) -> KeptRun:
        line, _, rest = content.partition(b"\n")
        heading = self._heading.validate_python(json.loads(line))
        if packed_tests not in self._tests:
            self._tests[packed_tests] = self._tests_in(_unzipped(packed_tests)[0])
        tests = self._tests[packed_tests]
        count, size = len(tests.keys), len(tests.keys) * _WIDTH
        statuses, evidence, names = heading["statuses"], heading["evidence"], heading["numbers"]
        places = (*heading["listed"], *heading["attempts"], *heading["quarantined"])
        if (
            (len(statuses), len(evidence), len(rest)) != (count, count, size * len(names))
            or statuses.encode().translate(None, "".join(STATUSES).encode())
            or evidence.encode().translate(None, "".join(EVIDENCES).encode())
            or not all(0 <= place < count for place in places)
            or not 1 <= heading["run"].shard.number <= heading["run"].shard.count
        ):
            raise ValueError("its parts disagree")
        numbers = {
            name: _unpacked(rest[place * size : (place + 1) * size])
            for place, name in enumerate(names)
            if name in NUMBERS
        }
        return KeptRun(
            heading["run"],
            tests,
            statuses,
            evidence,
            numbers,
            heading["listed"],
            heading["attempts"],
            heading["quarantined"],
        )

    def _tests_in(self, line: bytes) -> Tests:
        suites = self._suites.validate_python(json.loads(line))
        keys = [(suite, test) for suite, tests in suites.items() for test in tests]
        return Tests(tuple(map(self._keys.setdefault, keys, keys)))


def _unzipped(data: bytes) -> tuple[bytes, bytes]:
    """The first member of a gzip file, and the bytes after it."""
    unpacker = zlib.decompressobj(_GZIP)
    try:
        content = unpacker.decompress(data, _MOST_BYTES)
    except zlib.error:
        raise Unreadable("it is damaged") from None
    if not unpacker.eof:
        raise Unreadable("it is cut short")
    return content, unpacker.unused_data

"""Reads many files of JUnit XML. Where that pays, two forked processes share the work.

That saves memory too: the trees of elements never leave their holes in this process's heap.
"""

from __future__ import annotations

import contextlib
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from concurrent import futures
from dataclasses import replace
from pathlib import Path

from kernelgrid.base.second_core import can_fork
from kernelgrid.junit.parse import NotJUnit
from kernelgrid.model.results import Record
from kernelgrid.storage.junit_reader import read_file

Source = tuple[Path, str]  # a file, and the column for another tool's results in it
Reading = list[Record] | NotJUnit

_WORTH_TWO_PROCESSES = 8 << 20  # bytes
_MOST_ERRANDS = 50  # small files are handed out several at a time


def read_files(sources: Sequence[Source]) -> list[Reading]:
    """For each file, its records or why it has none."""
    readings: list[Reading] = []
    if _is_worth_sharing([path for path, _ in sources]) and can_fork():
        readings += map(_with_shared_ids, _read_in_workers(sources))
    return [*readings, *map(_read, sources[len(readings) :])]


def _read(source: Source) -> Reading:
    try:
        return read_file(*source)
    except NotJUnit as why:
        return why.with_traceback(None)  # whose frames hold the whole file


def _is_worth_sharing(paths: list[Path]) -> bool:
    """The largest file does not count, since one process has to read all of it."""
    sizes = [0]
    for path in paths:
        with contextlib.suppress(OSError):
            sizes.append(os.path.getsize(path))
    return sum(sizes) - max(sizes) >= _WORTH_TWO_PROCESSES


def _read_in_workers(sources: Sequence[Source]) -> Iterator[Reading]:
    """It ends early if a worker is killed or cannot start, as at exit, when Nox reports."""
    from multiprocessing import active_children, get_context  # late, since it is slow to import

    others = set(active_children())
    try:
        with futures.ProcessPoolExecutor(2, get_context("fork"), _become_a_worker) as pool:
            yield from pool.map(_read, sources, chunksize=len(sources) // _MOST_ERRANDS + 1)
    except (OSError, RuntimeError):
        for worker in set(active_children()) - others:  # the first, if the second did not start
            worker.kill()


def _become_a_worker() -> None:
    from kernelgrid.base.processes import die_with_parent  # which imports only on Linux

    die_with_parent()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # so that Ctrl-C prints no traceback


def _with_shared_ids(reading: Reading) -> Reading:
    """One text of a test's id serves every column, as it does when a file is read here."""
    if isinstance(reading, NotJUnit):
        return reading
    return [
        replace(
            record,
            suites={
                suite: dict(zip(map(sys.intern, results), results.values(), strict=True))
                for suite, results in record.suites.items()
            },
        )
        for record in reading
    ]

"""reports/_history/: a file for each kept run. Folders merge by copying their files together."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from kernelgrid.base.errors import WriteError
from kernelgrid.base.files import write_all, writing
from kernelgrid.base.text import printable
from kernelgrid.matrix.history_bound import Bound, identity, one_of_each_run, worth
from kernelgrid.matrix.history_from_xml import is_worth_keeping, runs_in
from kernelgrid.model.history import History
from kernelgrid.model.history_runs import KeptRun
from kernelgrid.model.results import Record
from kernelgrid.storage import history_file
from kernelgrid.storage.history_file import ENDING, Unreadable

FOLDER_NAME = "_history"  # no environment's name can start like this


def add(reports: Path, record: Record) -> None:
    """Keep a run that has just ended."""
    if is_worth_keeping(record):
        name, data = history_file.encode(KeptRun.of(record))
        with contextlib.suppress(WriteError):  # the report tries again, and says what is wrong
            write_all({reports / FOLDER_NAME / name: data})


def load(reports: Path | None, others: Iterable[Path] = ()) -> History:
    """The runs in reports/_history/, and anywhere below the `others`. Writes nothing."""
    found = _Found(reports and reports / FOLDER_NAME, others)
    return History(one_of_each_run(found.runs).values(), found.faults)


def update(
    reports: Path, bound: Bound, records: Iterable[Record], others: Iterable[Path] = ()
) -> History:
    """Bring in the runs of `records` and of other folders, and drop those beyond the bound."""
    folder = reports / FOLDER_NAME
    found = _Found(folder, others)
    found.add(runs_in(records))
    kept = bound.keeps(one_of_each_run(found.runs))
    try:
        new = kept.keys() & found.contents
        new = {name for name in new if not os.path.lexists(folder / name)}  # it may be damaged
        write_all({folder / name: found.contents[name] for name in new})
        for name in found.own.difference(kept):
            with writing(folder / name):
                (folder / name).unlink(missing_ok=True)
    except WriteError as error:
        found.faults.append(f"the history is not up to date: {error}")
    return History(kept.values(), found.faults)


@contextlib.contextmanager
def guarded(reports: Path, env: str) -> Iterator[None]:
    """Put an environment's runs back, should a conftest.py empty reports/ meanwhile."""
    files = {}
    for path in filter(os.path.isfile, (reports / FOLDER_NAME).glob(f"{env}[-@]*{ENDING}")):
        with contextlib.suppress(OSError):
            files[path] = path.read_bytes()
    try:
        yield
    finally:
        if not any(map(os.path.lexists, files)):
            with contextlib.suppress(WriteError):
                write_all(files)


class _Found:
    """The runs in some folders, each under the name that its file should have."""

    def __init__(self, own: Path | None, others: Iterable[Path]) -> None:
        self.runs: dict[str, KeptRun] = {}
        self.contents: dict[str, bytes] = {}  # of those that may have to be written
        self.own: set[str] = set()  # the files in `own` that kernelgrid put there
        self.faults: list[str] = []
        self._folder, self._reader = own, history_file.Reader()
        paths = _files_in(own, "[!.]*") if own else []
        for other in others:
            if not os.path.exists(other):
                self.faults.append(f"there is no history at {printable(str(other))}")
            paths += _files_in(other, f"*{ENDING}")
        real = functools.cache(os.path.realpath)  # a folder may be named twice, in two ways
        distinct: dict[tuple[str, str], Path] = {}
        for path in paths:
            distinct.setdefault((real(path.parent), path.name), path)
        for path in distinct.values():
            try:
                self._read(path)
            except Unreadable as why:
                self.faults.append(f"{_shown(path)} is left out of the history: {why}")

    def add(self, runs: Iterable[KeptRun]) -> None:
        """Those that say more than the files do."""
        known = {identity(one.run): one for one in one_of_each_run(self.runs).values()}
        for one in runs:
            rival = known.get(identity(one.run))
            if not rival or worth(one) > worth(rival):
                self._add_new(one)

    def _read(self, path: Path) -> None:
        if path.name in self.runs and path.parent != self._folder:
            return
        try:
            data = history_file.read(path)
        except FileNotFoundError:
            return  # a report beside this one has just dropped it
        kept = self._reader.decode(data)
        if not history_file.is_named_for(kept.run, path.name):
            self._add_new(kept)  # someone's copy, which is theirs to delete
            return
        self.runs[path.name] = kept
        if path.parent == self._folder:
            self.own.add(path.name)
        else:
            self.contents[path.name] = data

    def _add_new(self, kept: KeptRun) -> None:
        name, data = history_file.encode(kept)
        self.runs[name], self.contents[name] = kept, data


def _files_in(place: Path, pattern: str) -> list[Path]:
    """Those nearest the top come first. Names that begin with ._ are macOS's own."""
    found = [place] if os.path.isfile(place) else place.rglob(pattern)
    files = (path for path in found if not os.path.isdir(path) and not path.name.startswith("._"))
    return sorted(files, key=lambda path: (len(path.parts), path.parts))


def _shown(path: Path) -> str:
    here = Path.cwd()
    return printable(str(path.relative_to(here) if path.is_relative_to(here) else path))

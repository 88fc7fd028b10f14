"""reports/ENV/: the results that stand for one environment, as a file of JUnit XML a suite."""

from __future__ import annotations

import contextlib
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from kernelgrid.base.files import locked, try_lock, write_all, writing
from kernelgrid.junit.parse import NotJUnit
from kernelgrid.junit.properties import STATE_SUITE
from kernelgrid.matrix.merge import column_of, superseded_runs, whole_records
from kernelgrid.model.column import Column
from kernelgrid.model.results import Record
from kernelgrid.model.runs import Run
from kernelgrid.model.shards import Shard
from kernelgrid.model.words import State
from kernelgrid.protocol.ledger import RunLedger
from kernelgrid.storage import history_folder, journal_folder, last_run, own_files
from kernelgrid.storage.carry_over import as_partial_if_outlasted, outlasting
from kernelgrid.storage.junit_reader import read_file
from kernelgrid.storage.junit_writer import document, suite_names

KILLED = "the run was killed"
_LOCK = ".lock"  # a shard's has its suffix
_STORE_LOCK = ".store-lock"  # held for a moment, to read or write all of a run's files at once

StoredFiles = dict[Path, list[Record]]  # the first record of each is that of the run that wrote it


class RunFolder:
    """Shards have journals, locks and files of their own, so that they can run side by side."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def journals(self, shard: Shard) -> Path:
        return self.path / f"{journal_folder.FOLDER_NAME}{shard.suffix}"

    @contextlib.contextmanager
    def locked(self, shard: Shard, on_wait: Callable[[], object]) -> Iterator[None]:
        """One run of each shard at a time. A run that is no shard has the folder to itself."""
        is_shard = shard.count > 1
        own = self._lock_of(self.journals(shard))
        with (
            locked(self.path / _LOCK, on_wait, is_shared=is_shard),
            locked(own, on_wait) if is_shard else contextlib.nullcontext(),
        ):
            yield

    def left_journals(self) -> list[Path]:
        """The journals of runs that were killed. Writes nothing."""
        idle = (folder for folder in self._all_journals() if not _is_held(self._lock_of(folder)))
        return list(filter(journal_folder.read, idle))

    def read(self) -> StoredFiles:
        """Our own files. A copy that someone has made of one is theirs."""
        files = {}
        for path in filter(own_files.is_ours, sorted(self.path.glob("*.xml"))):
            with contextlib.suppress(NotJUnit):  # `report` names it
                records = read_file(path, self.path.name)
                last = records[0]
                name = _file_name(next(iter(last.suites), STATE_SUITE), last.run.shard)
                if last.run.env == self.path.name and own_files.may_stand_for(path, name):
                    files[path] = records
        return files

    def mark_unfinished(self, run: Run) -> None:
        """If this run is killed and only the XML travels on, it must not read as a success."""
        unfinished = replace(run, state=State.INTERRUPTED, reason="the run has not finished")
        xml = document([(Column((unfinished,)), STATE_SUITE)])
        write_all({self._place(STATE_SUITE, run.shard): xml, self._last_run(run): run.id})

    def store(self, ledger: RunLedger, stored: StoredFiles, interruption: str) -> Record:
        """Write a run's results beside the `stored` ones that outlast it. Returns its record."""
        with locked(self.path / _STORE_LOCK):
            shard = ledger.run.shard
            if shard.count > 1:  # other shards may have ended meanwhile
                own = {path: one for path, one in stored.items() if one[0].run.shard == shard}
                others = self.read().items()
                stored = own | {path: one for path, one in others if one[0].run.shard != shard}
            return self._store(ledger, stored, interruption, self.journals(shard))

    def recover_and_read(self, shard: Shard) -> StoredFiles:
        """Store the results of runs that were killed, and read all. Hold the lock for this."""
        # The first release kept a shard's journals where a whole run's are.
        ours = [self.journals(Shard()), self.journals(shard)]
        with locked(self.path / _STORE_LOCK):
            for folder in ours if shard.count > 1 else self._all_journals():
                self._recover(folder)
            return self.read()

    def recover_if_idle(self) -> None:
        for folder in self.left_journals():
            if (lock := try_lock(self._lock_of(folder))) is None:
                continue  # a run has just begun, and sees to it
            try:
                with locked(self.path / _STORE_LOCK):
                    self._recover(folder)
            finally:
                os.close(lock)

    def _recover(self, journals: Path) -> None:
        if ledger := journal_folder.read(journals):
            self._store(ledger, self.read(), KILLED, journals)

    def _store(
        self, ledger: RunLedger, stored: StoredFiles, interruption: str, journals: Path
    ) -> Record:
        parts = [part for records in stored.values() for part in records]
        record = as_partial_if_outlasted(ledger.record(interruption), parts, ledger)
        shard = record.run.shard
        series = [path for path, records in stored.items() if records[0].run.shard == shard]
        earlier = whole_records(part for path in series for part in stored[path])
        earlier = [_relabelled(old, ledger) for old in earlier if old.run.id != record.run.id]
        files = self._files([record, *outlasting(earlier, record, ledger)])
        write_all({**files, self._last_run(record.run): record.run.id})

        others = {path: records for path, records in stored.items() if path not in series}
        superseded = superseded_runs([one.run for one in whole_records([record, *parts])])
        obsolete = [path for path, records in others.items() if records[0].run in superseded]
        with writing(self.path):
            for path in {*series, *obsolete, self._place(STATE_SUITE, shard)}.difference(files):
                if own_files.is_ours(path):  # still: a test may have written there meanwhile
                    path.unlink()
        history_folder.add(self.path.parent, record)
        journal_folder.remove(journals, ledger.opened)
        return record

    def _files(self, records: list[Record]) -> dict[Path, Iterable[str]]:
        """Results from another set-up are not in the column, but stay in their suite's file."""
        column = column_of(records)
        other_setups: dict[str, list[Record]] = defaultdict(list)
        for record in records:
            if record.run in column.left_out and any(record.suites.values()):
                other_setups[record.run.setup].append(record)
        column = replace(column, left_out=())  # their own headings tell of them
        parts = {suite: [column] for suite in suite_names(column)}
        for other in map(column_of, other_setups.values()):
            for suite in other.suites:
                parts.setdefault(suite, []).append(other)
        return {
            self._place(suite, column.last_run.shard): document([(one, suite) for one in columns])
            for suite, columns in parts.items()
        }

    def _place(self, suite: str, shard: Shard) -> Path:
        return own_files.place_for(self.path / _file_name(suite, shard))

    def _last_run(self, run: Run) -> Path:
        return self.path / f"{last_run.FILE_NAME}{run.shard.suffix}"

    def _all_journals(self) -> list[Path]:
        return journal_folder.among(self.path.glob(".*"))

    def _lock_of(self, journals: Path) -> Path:
        return self.path / f"{_LOCK}{journals.name.removeprefix(journal_folder.FOLDER_NAME)}"


def _is_held(lock: Path) -> bool:
    """Writes nothing."""
    if not lock.is_file():
        return False
    fd = try_lock(lock, is_shared=True)
    if fd is not None:
        os.close(fd)
    return fd is None


def column_in(stored: StoredFiles) -> Column | None:
    records = [record for records in stored.values() for record in records]
    return column_of(records) if records else None


def _file_name(suite: str, shard: Shard) -> str:
    return f"{suite}{shard.suffix}.xml"


def _relabelled(record: Record, ledger: RunLedger) -> Record:
    """The first release had another digest for the same set-up."""
    if record.run.setup and record.run.setup == ledger.first_release_setup:
        return record.with_run(replace(record.run, setup=ledger.run.setup))
    return record

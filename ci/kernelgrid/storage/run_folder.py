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
from kernelgrid.storage import journal_folder, own_files
from kernelgrid.storage.carry_over import as_partial_if_outlasted, outlasting
from kernelgrid.storage.junit_reader import read_file
from kernelgrid.storage.junit_writer import document, suite_names

KILLED = "the run was killed"

StoredFiles = dict[Path, list[Record]]  # the first record of each is that of the run that wrote it


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.journals = path / journal_folder.FOLDER_NAME
        self._lock = path / ".lock"
        self._last_run = path / ".last-run"

    @contextlib.contextmanager
    def locked(self, on_wait: Callable[[], object]) -> Iterator[None]:
        """One run of an environment at a time, since they share its folders."""
        with locked(self._lock, on_wait):
            yield

    def is_in_use(self) -> bool:
        """Writes nothing."""
        if not self._lock.is_file():
            return False
        lock = try_lock(self._lock)
        if lock is not None:
            os.close(lock)
        return lock is None

    def was_last_run(self, run_id: str) -> bool:
        with contextlib.suppress(OSError, ValueError):
            return self._last_run.read_text("utf-8") == run_id
        return False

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
        write_all({self._place(STATE_SUITE, run.shard): xml, self._last_run: run.id})

    def store(self, ledger: RunLedger, stored: StoredFiles, interruption: str) -> Record:
        """Write a run's results beside the `stored` ones that outlast it. Returns its record."""
        parts = [part for records in stored.values() for part in records]
        record = as_partial_if_outlasted(ledger.record(interruption), parts, ledger)
        shard = record.run.shard
        series = [path for path, records in stored.items() if records[0].run.shard == shard]
        earlier = whole_records(part for path in series for part in stored[path])
        earlier = [_relabelled(old, ledger) for old in earlier if old.run.id != record.run.id]
        files = self._files([record, *outlasting(earlier, record, ledger)])
        write_all({**files, self._last_run: record.run.id})

        others = {path: records for path, records in stored.items() if path not in series}
        superseded = superseded_runs([one.run for one in whole_records([record, *parts])])
        obsolete = [path for path, records in others.items() if records[0].run in superseded]
        with writing(self.path):
            for path in {*series, *obsolete, self._place(STATE_SUITE, shard)}.difference(files):
                if own_files.is_ours(path):  # still: a test may have written there meanwhile
                    path.unlink()
        journal_folder.remove(self.journals, ledger.opened)
        return record

    def recover(self) -> None:
        """Store the results of a run that was killed, if there was one. Hold the lock for this."""
        if ledger := journal_folder.read(self.journals):
            self.store(ledger, self.read(), KILLED)

    def recover_if_idle(self) -> None:
        if self.is_in_use() or not journal_folder.read(self.journals):
            return
        with self.locked(on_wait=lambda: None):
            self.recover()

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

"""reports/ENV/: a run's journals while it lasts, and JUnit XML once it is over."""

from __future__ import annotations

import contextlib
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, replace
from pathlib import Path

from kernelgrid.base.files import try_lock, write_all, writing
from kernelgrid.junit import STATE_SUITE
from kernelgrid.junit.parse import NotJUnit
from kernelgrid.junit.read import read
from kernelgrid.matrix.merge import merge
from kernelgrid.model import shards
from kernelgrid.model.known_failures import Known, judge
from kernelgrid.model.results import Column
from kernelgrid.protocol.journal import ENVIRONMENT, Journal, Ledger, journal_path
from kernelgrid.storage.carry_over import with_earlier_results
from kernelgrid.storage.junit_writer import document, suite_names

_KILLED = "the run was killed"


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.journals = folder / ".journal"
        self.ledgers: dict[str, Ledger] = {}
        self._lock = folder / ".lock"

    @contextlib.contextmanager
    def locked(self, say: Callable[[str], None]) -> Iterator[None]:
        """One run of an environment at a time, since they share its folders."""
        if (lock := try_lock(self._lock)) is None:
            say("waiting for another run of this environment")
            while (lock := try_lock(self._lock)) is None:
                time.sleep(0.1)
        try:
            self._recover()
            yield
        finally:
            os.close(lock)

    def recover(self) -> None:
        """Finish for a run that was killed, if there was one."""
        if self.journals.is_dir() and (lock := try_lock(self._lock)) is not None:
            try:
                self._recover()
            finally:
                os.close(lock)

    def last_run(self) -> str:
        try:
            return self._lock.read_text()
        except OSError:
            return ""

    def stored(self, shard: Iterable[str]) -> Column | None:
        """The results of earlier runs, without the notice that a run has begun."""
        return self._read(f"[!_]*{shards.suffix(shard)}.xml")

    def last_trouble(self) -> Column | None:
        column = self._read(f"{STATE_SUITE}*.xml")
        return column if column and column.state != "ran" else None

    def _read(self, pattern: str) -> Column | None:
        parts: list[Column] = []
        for path in sorted(self.folder.glob(pattern)):
            with contextlib.suppress(NotJUnit):  # `report` names it
                parts += [part for part in read(path, self.folder.name) if part.run]
        return merge(parts).get(self.folder.name)

    def begin(self, column: Column, suites: list[str], *, narrowed: bool, keep: list[str]) -> None:
        """`keep` names the suites whose earlier results may outlast this run."""
        with writing(self.journals):
            self._lock.write_text(column.run)
            self.journals.mkdir()
        self._open([ENVIRONMENT, *suites])
        self.note(**asdict(column), planned=suites, narrowed=narrowed, keep=keep)
        # If this run is killed and only the XML travels on, it must not read as a success.
        unfinished = replace(column, state="interrupted", reason="the run has not finished")
        write_all({self._file(column, STATE_SUITE): document([(unfinished, STATE_SUITE)])})

    def note(self, **fields: object) -> None:
        self.ledgers[ENVIRONMENT].journal.add("column", fields=fields)

    def finish(self, interruption: str = "") -> Column:
        """Turn the journals into XML. Returns this run's results, without those that were kept."""
        if not all(ledger.done for name, ledger in self.ledgers.items() if name != ENVIRONMENT):
            # A signal may have come between reading some events and taking them in.
            for ledger in self.ledgers.values():
                ledger.journal.close()
            self._open(list(self.ledgers))
        for ledger in self.ledgers.values():
            ledger.update()
            ledger.journal.close()
        notes = self.ledgers.pop(ENVIRONMENT).column
        column = Column(**{key: notes[key] for key in vars(Column("")) if key in notes})
        if column.state == "ran":
            self._fill(column, [Known(**entry) for entry in notes.get("known", [])], interruption)
        narrowed = {
            n: one for n, one in self.ledgers.items() if notes["narrowed"] and one.is_pytest
        }
        if any(one.deselected or not one.saw_every_file for one in narrowed.values()):
            column.partial = "true"

        replaces_all = column.state == "ran" and not column.partial and not column.shards
        earlier = None if replaces_all else self.stored(column.shards)
        stored = with_earlier_results(column, earlier, notes["keep"], narrowed)
        files = {self._file(column, s): document([(stored, s)]) for s in suite_names(stored)}
        write_all(files)
        with writing(self.folder):
            for path in set(self.folder.glob("*.xml")).difference(files):
                if not shards.are_siblings(shards.suffix(column.shards), path.stem):
                    path.unlink()
            shutil.rmtree(self.journals)
        self._complete_users_xml(column)
        return column

    def _open(self, names: list[str]) -> None:
        self.ledgers = {name: Ledger(Journal(journal_path(self.journals, name))) for name in names}

    def _file(self, column: Column, suite: str) -> Path:
        return self.folder / f"{suite}{shards.suffix(column.shards)}.xml"

    def _recover(self) -> None:
        if not self.journals.is_dir():
            return
        header = Ledger(Journal(journal_path(self.journals, ENVIRONMENT)))
        header.update()
        header.journal.close()
        if header.column:
            self._open([ENVIRONMENT, *header.column["planned"]])
            self.finish(_KILLED)
        else:
            with writing(self.journals):
                shutil.rmtree(self.journals)

    def _fill(self, column: Column, known: list[Known], interruption: str) -> None:
        if not all(ledger.done for ledger in self.ledgers.values()):
            column.state, column.reason = "interrupted", interruption
        for suite, ledger in self.ledgers.items():
            column.suites[suite] = {
                test: replace(judge(known, suite, test, result), run=column.run)
                for test, result in ledger.final_results(interruption).items()
            }

    def _complete_users_xml(self, column: Column) -> None:
        """pytest's own --junitxml holds only what its last process saw, or is stale."""
        for suite, ledger in self.ledgers.items():
            is_whole = ledger.done and ledger.done.get("is_whole")
            if ledger.junitxml and not is_whole and suite in column.suites:
                write_all({Path(ledger.junitxml): document([(column, suite)])})

"""reports/ENV/: a run's journals while it lasts, and JUnit XML once it is over."""

from __future__ import annotations

import contextlib
import os
import shutil
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from pathlib import Path

from kernelgrid.files import try_lock, write_all, writing
from kernelgrid.junit import STATE_SUITE
from kernelgrid.junit.parse import NotJUnit
from kernelgrid.junit.read import read
from kernelgrid.junit.write import document, suite_names
from kernelgrid.known import Known, judge
from kernelgrid.merge import merge
from kernelgrid.results import SHARDS_SUITE, WHOLE_SUITE, WRONG_USAGE, Column, Result
from kernelgrid.runner.journal import ENVIRONMENT, Journal, Ledger, journal_path

_KILLED = "the run was killed"


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.journals = folder / ".journal"
        self.ledgers: dict[str, Ledger] = {}
        self._lock = folder / ".lock"
        self._suffix = ""  # of a shard's files, so that all shards can share one folder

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

    def stored(self) -> Column | None:
        """The results of earlier runs, without the notice that a run has begun."""
        return self._read(f"[!_]*{self._suffix}.xml")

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
        self._suffix = _suffix(column)
        self.note(**asdict(column), planned=suites, narrowed=narrowed, keep=keep)
        # If this run is killed and only the XML travels on, it must not read as a success.
        unfinished = replace(column, state="interrupted", reason="the run has not finished")
        write_all({self._file(STATE_SUITE): document([(unfinished, STATE_SUITE)])})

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
        self._suffix = _suffix(column)
        if column.state == "ran":
            self._fill(column, [Known(**entry) for entry in notes.get("known", [])], interruption)
        pytests = [ledger for ledger in self.ledgers.values() if ledger.is_pytest]
        if notes["narrowed"] and any(one.deselected or not one.saw_every_file for one in pytests):
            column.partial = "true"

        stored = self._with_earlier_results(column, notes["keep"], notes["narrowed"])
        files = {self._file(name): document([(stored, name)]) for name in suite_names(stored)}
        write_all(files)
        with writing(self.folder):
            for path in set(self.folder.glob("*.xml")).difference(files):
                if not self._is_another_shards(path):
                    path.unlink()
            shutil.rmtree(self.journals)
        self._complete_users_xml(column)
        return column

    def _open(self, names: list[str]) -> None:
        self.ledgers = {name: Ledger(Journal(journal_path(self.journals, name))) for name in names}

    def _file(self, suite: str) -> Path:
        return self.folder / f"{suite}{self._suffix}.xml"

    def _is_another_shards(self, path: Path) -> bool:
        ours, theirs = (name.partition("@")[2] for name in (self._suffix, path.stem))
        return ours != theirs and ours.partition("-of-")[2] == theirs.partition("-of-")[2]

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

    def _with_earlier_results(self, column: Column, keep: list[str], narrowed: bool) -> Column:
        replaces_all = column.state == "ran" and not column.partial and not column.shards
        earlier = None if replaces_all else self.stored()
        if not earlier or column.state not in ("ran", "interrupted"):
            return column
        if not column.setup:  # interrupted before it had an environment
            column = replace(
                column, setup=earlier.setup, versions=earlier.versions, sdk=earlier.sdk
            )
        if earlier.setup != column.setup:
            return column
        suites = {}
        for suite in (*keep, SHARDS_SUITE) if column.partial and not column.shards else keep:
            old, new = earlier.suites.get(suite, {}), column.suites.get(suite)
            if new is None:
                suites[suite] = old
            elif narrowed and self.ledgers[suite].is_pytest:
                kept = self._untouched(old, new, self.ledgers[suite])
                suites[suite] = {t: r for t, r in (old | new).items() if t in kept or t in new}
            else:
                suites[suite] = new
        suites = {suite: tests for suite, tests in suites.items() if tests}
        partial = "" if earlier.is_whole else column.partial
        return replace(column, suites=suites, partial=partial)

    def _untouched(
        self, old: dict[str, Result], new: dict[str, Result], ledger: Ledger
    ) -> set[str]:
        """The tests that a narrowed run left out, as opposed to those that no longer exist."""
        seen = {test.partition("::")[0] for test in (*new, *ledger.deselected)}
        kept = {
            test
            for test in old.keys() - {WHOLE_SUITE}
            if test in ledger.deselected
            or test.partition("::")[0] in ledger.deselected
            or not (ledger.saw_every_file or test.partition("::")[0] in seen)
        }
        # A fault of the whole suite stands until the whole suite has run again.
        if kept and WHOLE_SUITE in old and WRONG_USAGE not in old[WHOLE_SUITE].properties:
            kept.add(WHOLE_SUITE)
        return kept

    def _complete_users_xml(self, column: Column) -> None:
        """pytest's own --junitxml holds only what its last process saw, or is stale."""
        for suite, ledger in self.ledgers.items():
            is_whole = ledger.done and ledger.done.get("is_whole")
            if ledger.junitxml and not is_whole and suite in column.suites:
                write_all({Path(ledger.junitxml): document([(column, suite)])})


def _suffix(column: Column) -> str:
    return "".join(f"@{shard.replace('/', '-of-')}" for shard in column.shards)

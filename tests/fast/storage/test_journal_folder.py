"""A run's journals, while it goes and after it was killed."""

import pytest

from kernelgrid.base.errors import Error
from kernelgrid.base.redact import Redactor
from kernelgrid.model.results import Attempt
from kernelgrid.model.runs import Run
from kernelgrid.model.words import Status
from kernelgrid.protocol.events import FORMAT, Finished, Opened
from kernelgrid.storage import journal_folder


def begin(folder, format=FORMAT):
    opened = Opened(format, Run("cpu", "run"), ("unit",), ("unit",))
    journals = journal_folder.OpenJournals(folder, opened, Redactor())
    journals.journals["unit"].add(Finished("test_done", Attempt(Status.PASSED)))
    return journals


def test_a_signal_in_the_middle_of_reading_the_journal_loses_nothing(tmp_path):
    journals = begin(tmp_path)
    assert journals.journals["unit"].new_events()  # read, but never taken in
    assert journals.close().record("interrupted").suites["unit"]["test_done"].status == "passed"


def test_a_journal_cut_anywhere_gives_what_it_holds_and_is_never_finished(tmp_path):
    begin(tmp_path).close()
    whole = (tmp_path / "unit.jsonl").read_bytes()
    for length in range(len(whole) + 1):
        (tmp_path / "unit.jsonl").write_bytes(whole[:length])
        record = journal_folder.read(tmp_path).record("killed")
        assert record.run.state == "interrupted"
        assert ("test_done" in record.suites["unit"]) == (length >= len(whole.rstrip()))


def test_a_newer_format_is_refused_by_name(tmp_path):
    begin(tmp_path, FORMAT + 1).close()
    with pytest.raises(Error, match="needs a newer kernelgrid"):
        journal_folder.read(tmp_path)


def test_only_its_own_files_are_removed(tmp_path):
    ledger = begin(tmp_path).close()
    (tmp_path / "notes.jsonl").write_text("mine")
    journal_folder.remove(tmp_path, ledger.opened)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.jsonl"]

"""An environment's folder of results, while a run writes to it."""

from kernelgrid.model.results import Column, Result
from kernelgrid.storage.run_folder import Store


def test_a_signal_in_the_middle_of_reading_the_journal_loses_nothing(tmp_path):
    store = Store(tmp_path / "cpu")
    with store.locked(print):
        store.begin(Column("cpu", run="run"), ["unit"], narrowed=False, keep=["unit"])
        journal = store.ledgers["unit"].journal
        journal.add_result("test_done", Result("passed"))
        next(journal.new_events())  # read, but never taken in
        assert store.finish("interrupted").suites["unit"]["test_done"].status == "passed"

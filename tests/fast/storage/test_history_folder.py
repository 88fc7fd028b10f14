"""A history is bounded, merges in any order, and loses nothing but a damaged file."""

import gzip
import itertools
import os
import shutil
from dataclasses import replace

import pytest
from tests.support.records import nth, passed, proven, result

from kernelgrid.matrix.history_bound import Bound
from kernelgrid.model.history import History
from kernelgrid.model.results import Attempt
from kernelgrid.model.shards import Shard
from kernelgrid.model.words import Evidence, Status
from kernelgrid.storage import history_folder
from kernelgrid.storage.history_folder import FOLDER_NAME, load, update
from kernelgrid.storage.junit_reader import read_file

ROOMY = Bound(100)


def store(reports, *records):
    for one in records:
        history_folder.add(reports, one)
    return reports


def ids(history, env="cpu"):
    return [run.id for run in history.runs(env)]


def files(reports):
    return {path.name: path.read_bytes() for path in (reports / FOLDER_NAME).iterdir()}


def test_a_run_comes_back_as_it_was_kept(tmp_path):
    attempts = (Attempt(Status.FAILED), Attempt(Status.PASSED), Attempt(Status.PASSED))
    tests = {
        "timed": passed(budget_used=0.43, microseconds=1234.5, microseconds_spread=7),
        "naïve[\n\udc80]": result("flaky", attempts=attempts, seconds=1.25, is_quarantined=True),
        "known": result("xfailed", listed_status=Status.CRASHED),
        "huge": result("failed", properties={"budget_used": "1e300"}),
        "proven": proven(),
    }
    record = nth(1, tests, evidence="device", versions={"triton": "3.6"}, shard=Shard(2, 3))
    history = load(store(tmp_path, record))
    assert history.runs("cpu") == [record.run]
    points = {test: history.series("cpu", "unit", test)[0] for test in tests}
    assert points == {test: History.of([record]).series("cpu", "unit", test)[0] for test in tests}
    timed, flaky, known, huge, on_device = points.values()
    assert (timed.budget, timed.microseconds, timed.spread) == (0.43, 1234.5, 7)
    assert (flaky.passes, flaky.failures, flaky.seconds, flaky.is_quarantined) == (2, 1, 1.25, True)
    assert (known.listed_status, known.failures) == (Status.CRASHED, 1)
    assert (huge.status, huge.budget) == (Status.FAILED, None)
    assert on_device.evidence is Evidence.DEVICE


def test_a_table_lines_up_runs_with_different_tests():
    runs = [
        {"a": "passed", "b": "failed", "d": passed(budget_used=0.5)},
        {"c": "error", "d": "passed"},
        {},
    ]
    table = History.of(nth(*pair) for pair in enumerate(runs)).table("cpu")
    assert table.statuses == "pF.p" + "..Ep" + "...."
    assert str(list(table.numbers("budget")[table.of(3)])) == "[0.5, nan, nan]"


def test_narrowed_and_edited_runs_do_not_push_out_whole_ones(tmp_path):
    whole = [nth(number) for number in range(6)]
    others = [nth(n, **({"is_partial": True} if n % 2 else {"edits": "e"})) for n in range(6, 30)]
    history = update(store(tmp_path, *whole, *others, nth(0, env="gpu")), Bound(4), [])
    assert ids(history) == ids(load(tmp_path)) == ["r2", "r3", "r4", "r5", "r28", "r29"]
    assert ids(history, "gpu") == ["r0"]


def test_shards_count_as_one_run(tmp_path):
    shards = (nth(number, shard=Shard(number % 3 + 1, 3)) for number in range(9))
    assert ids(update(store(tmp_path, *shards), Bound(2), [])) == [f"r{n}" for n in range(3, 9)]


def test_an_environment_that_has_gone_is_dropped_once_it_is_old(tmp_path):
    recent = nth(0, env="recent", started="2999-01-01")
    store(tmp_path, nth(0), nth(0, env="gone", started="2020-01-01"), recent)
    assert update(tmp_path, Bound(5), []).envs == ["cpu", "gone", "recent"]
    assert update(tmp_path, Bound(5, ["cpu"]), []).envs == ["cpu", "recent"]


def test_folders_merge_in_any_order(tmp_path):
    records = [nth(number, is_partial=number % 3 == 0) for number in range(12)]
    folders = [store(tmp_path / f"machine{n}", *records[n::3], records[11]) for n in range(3)]
    before, merged = list(map(files, folders)), []
    for number, order in enumerate(itertools.permutations(folders)):
        one_by_one, copied = tmp_path / f"merged{number}", tmp_path / f"copied{number}"
        for folder in order:
            update(one_by_one, Bound(4), [], [folder])
            shutil.copytree(folder, copied, dirs_exist_ok=True)
        update(copied, Bound(4), [])
        merged += [files(one_by_one), files(copied)]
    assert all(one == merged[0] for one in merged)
    assert ids(load(copied)) == ["r6", "r7", "r8", "r9", "r10", "r11"]
    assert list(map(files, folders)) == before


def test_of_two_accounts_of_a_run_the_fuller_is_kept(tmp_path):
    whole, part = nth(1, {"a": "passed", "b": "failed"}), nth(1, {"a": "passed"})
    killed = nth(1, {"a": "passed", "b": "failed"}, state="interrupted")
    for number, order in enumerate(itertools.permutations([whole, part, killed])):
        for one in order:
            update(tmp_path / str(number), ROOMY, [one])
        assert files(tmp_path / str(number)) == files(store(tmp_path / "whole", whole))


def test_what_a_narrowed_run_left_of_an_earlier_one_is_no_whole_run(tmp_path):
    left, narrowed = nth(1, {"a": "passed"}), nth(2, {"b": "passed"}, is_partial=True)
    assert update(tmp_path / "a", ROOMY, [left, narrowed]).runs("cpu")[0].is_partial
    own_files = replace(left, listed=("unit",))
    assert not update(tmp_path / "b", ROOMY, [own_files, narrowed]).runs("cpu")[0].is_partial


def test_a_run_without_results_is_kept_only_if_it_says_why(tmp_path):
    states = ["ran", "interrupted", "not-selected", "absent", "install-failed"]
    records = [nth(number, {}, state=state) for number, state in enumerate(states)]
    assert ids(update(store(tmp_path, *records), ROOMY, records)) == ["r4"]


def edited(old, new):
    def edit(data):
        first = gzip.decompress(data).rpartition(b'{"unit"')[0]
        assert old in first
        return gzip.compress(first.replace(old, new)) + data[data.rindex(b"\x1f\x8b\x08") :]

    return edit


@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (lambda data: b"", "it is empty"),
        (lambda data: data[:40], "it is cut short"),
        (lambda data: data[:-3], "it is cut short"),
        (lambda data: data[:30] + bytes(20) + data[50:], "it is damaged"),
        (lambda data: b"my notes", "not a run that kernelgrid has kept"),
        (lambda data: gzip.compress(b"{}"), "not a run that kernelgrid has kept"),
        (edited(b'history":1', b'history":2'), "format 2, which needs a newer kernelgrid"),
        (edited(b'"statuses":"p"', b'"statuses":"pp"'), "its content is damaged"),
        (edited(b'"statuses":"p"', b'"statuses":"?"'), "its content is damaged"),
        (edited(b'"id":"r0"', b'"id":0'), "its content is damaged"),
        (edited(b'"listed":{}', b'"listed":{"7":"failed"}'), "its content is damaged"),
    ],
)
def test_a_bad_file_costs_only_itself_and_stays(tmp_path, spoil, why):
    (path,) = (store(tmp_path, nth(0)) / FOLDER_NAME).iterdir()
    path.write_bytes(spoilt := spoil(path.read_bytes()))
    history = update(store(tmp_path, nth(1), nth(2), nth(3)), Bound(2), [])
    assert ids(history) == ["r2", "r3"]
    (fault,) = history.faults
    assert path.name in fault
    assert why in fault
    assert path.read_bytes() == spoilt


def test_only_its_own_files_are_deleted(tmp_path):
    folder = store(tmp_path, nth(0)) / FOLDER_NAME
    (own,) = folder.iterdir()
    copies = [folder / "a copy.run.gz", store(folder, nth(1)) / FOLDER_NAME]
    shutil.copy(own, copies[0])
    os.mkfifo(folder / "pipe.run.gz")
    assert ids(load(tmp_path)) == ["r0", "r1"]
    assert ids(update(tmp_path, Bound(1), [nth(2)])) == ["r2"]
    assert not own.exists()
    assert copies[0].exists()
    assert any(copies[1].iterdir())


def test_a_folder_that_cannot_be_written_or_found_is_a_remark(tmp_path):
    (tmp_path / FOLDER_NAME).write_text("in the way")
    history = update(store(tmp_path, nth(0)), ROOMY, [nth(0)], [tmp_path / "nowhere"])
    assert ids(history) == ["r0"]
    assert any("there is no history at" in fault for fault in history.faults)
    assert "the history is not up to date" in history.faults[-1]


def test_it_outlasts_a_conftest_that_empties_reports(tmp_path):
    reports = store(tmp_path / "reports", nth(0))
    with history_folder.guarded(reports, "cpu"):
        shutil.rmtree(reports)
        store(reports, nth(1))
    assert ids(load(reports)) == ["r0", "r1"]


def test_another_tools_xml_is_kept_once_and_ordered_by_its_own_time(tmp_path):
    def report(stamp, verdict, changed):
        path = tmp_path / "junit.xml"
        path.write_text(
            f'<testsuite name="s" {stamp}><testcase name="t">{verdict}</testcase></testsuite>'
        )
        os.utime(path, (changed, changed))
        series = update(tmp_path, ROOMY, read_file(path, "ci")).series("ci", "s", "t")
        assert not any(point.run.commit for point in series)
        return [f"{point.run.started[:13]} {point.status}" for point in series]

    report('timestamp="2024-03-02T12:00:00+02:00"', "<failure/>", 0)
    report('timestamp="2024-03-01T12:00:00"', "", 0)
    stated = ["2024-03-01T12 passed", "2024-03-02T10 failed"]
    assert report('timestamp="2024-03-01T12:00:00"', "", 500) == stated
    report("", "<skipped/>", 1_790_000_000)
    assert report("", "<skipped/>", 1_800_000_000) == [*stated, "2027-01-15T08 skipped"]

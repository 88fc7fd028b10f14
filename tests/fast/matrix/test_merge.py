"""Many records make one column, in any order, and none can hide what another says."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelgrid.junit.read import read
from kernelgrid.matrix.merge import merge
from kernelgrid.model.results import each_result
from kernelgrid.model.shards import Cases, Shard
from kernelgrid.model.words import Status
from kernelgrid.storage.junit_writer import merged
from support.records import foreign, record


def statuses(*records):
    return {test: result.status for _, test, result in merge(records)["gpu"].results()}


def outdated(*records):
    return [test for _, test, result in merge(records)["gpu"].results() if result.is_outdated]


def shard(place, tests, **fields):
    return record("gpu", tests, id=f"run {place}", shard=Shard.parse(place), **fields)


def on_day(day, tests, **fields):
    return record("gpu", tests, id=f"day {day}", started=f"2026-02-0{day}", **fields)


def as_xml(columns):
    return "".join(merged(columns.values()))


tests = st.dictionaries(st.sampled_from("abcd"), st.sampled_from(Status), max_size=3)
states = st.sampled_from(["ran", "ran", "interrupted"])
shards = st.builds(shard, st.sampled_from(["1/3", "2/3", "3/3"]), tests, state=states)
theirs = st.builds(foreign, st.just("gpu"), tests)


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(shards | theirs, min_size=1, max_size=5), st.randoms())
def test_neither_order_nor_a_round_trip_changes_the_matrix(parts, random):
    columns = merge(parts)
    assert as_xml(merge(random.sample(parts, len(parts)))) == as_xml(columns)
    assert merge(read(as_xml(columns), "merged.xml", "")) == columns
    bad = {test for part in parts for _, test, one in each_result(part.suites) if one.status.is_bad}
    assert bad <= {test for test, status in statuses(*parts).items() if status.is_bad}


def test_a_lost_shard_shows_until_it_arrives():
    two = [shard("1/3", {"a": "passed"}), shard("3/3", {"c": "passed"})]
    assert statuses(*two) == {"a": "passed", "c": "passed", "shard 2/3": "missing"}
    reported = read(as_xml(merge(two)), "merged.xml", "")
    assert statuses(*reported, shard("2/3", {"b": "passed"})) == dict.fromkeys("abc", "passed")


@pytest.mark.parametrize(
    ("other", "fault"),
    [
        ({"split": "another"}, {"split": "error"}),
        ({"versions": {"nki": "0.7"}}, {"versions": "error"}),
        ({"cases": Cases("other ids", "x", "y")}, {"cases": "error"}),
        ({"cases": Cases("ids", "shuffled", "all")}, {"cases": "error"}),
        ({"cases": Cases("ids", "with", "a timestamp")}, {}),
        ({"state": "no-device"}, {"shard 2/2": "missing"}),
        ({"driver": "another", "setup": "another"}, {}),
    ],
)
def test_shards_that_do_not_belong_together(other, fault):
    same = {"split": "one", "setup": "one", "sdk": ("nki",), "versions": {"nki": "0.6"}}
    same["cases"] = Cases("ids", "in order", "all")
    found = statuses(shard("1/2", {"a": "passed"}, **same), shard("2/2", {}, **same | other))
    assert found == {"a": "passed"} | fault


def test_a_later_run_replaces_an_earlier_one_and_says_what_it_leaves_out():
    old = on_day(1, {"a": "failed", "b": "failed"}, setup="one")
    assert statuses(old, on_day(2, {"a": "passed"}, setup="one")) == {"a": "passed", "b": "failed"}
    other = on_day(2, {"a": "passed"}, setup="two")
    assert statuses(old, other) == {"a": "passed"}
    assert "another set-up is left out" in merge([old, other])["gpu"].reason


def test_a_run_that_never_came_to_a_test_keeps_its_failure_but_not_its_pass():
    old = on_day(1, {"a": "failed", "b": "passed"})
    assert statuses(old, on_day(2, dict.fromkeys("ab", "missing"))) == {
        "a": "failed",
        "b": "missing",
    }


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        (on_day(2, {"b": "passed"}, commit="aaa"), []),
        (on_day(2, {"b": "passed"}, commit="bbb"), ["a"]),
        (on_day(2, {"b": "passed"}, commit="aaa", edits="some"), ["a"]),
        (on_day(2, {}, commit="aaa", state="no-device"), ["a", "b"]),
        (on_day(2, {}, commit="aaa", state="mismatch", setup="another"), ["a", "b"]),
        (on_day(2, {"(suite)": "crashed"}, commit="aaa"), ["a", "b"]),
    ],
)
def test_what_is_outdated(later, expected):
    assert outdated(on_day(1, dict.fromkeys("ab", "passed"), commit="aaa"), later) == expected


def test_a_shard_of_another_commit_is_outdated():
    first = shard("1/2", {"a": "passed"}, commit="aaa", started="2025")
    assert outdated(first, shard("2/2", {"b": "passed"}, commit="bbb")) == ["a"]


def test_only_a_full_run_replaces_another_split():
    half = shard("1/2", {"a": "failed"})
    assert statuses(half, on_day(2, {"b": "passed"})) == {"b": "passed"}
    partial = on_day(2, {"b": "passed"}, is_partial=True)
    assert statuses(half, partial) == {"a": "failed", "b": "passed", "shard 2/2": "missing"}


def test_someone_elses_pass_never_counts_as_one_on_the_device():
    ours = record("gpu", {"a": "passed"}, evidence="device")
    assert merge([ours, foreign("gpu", {"b": "passed"})])["gpu"].evidence == "unverified"


def test_columns_are_grouped_by_vendor_and_ordered_by_version():
    names = ["cuda-9", "cuda-12", "mine", "neuron-2.9", "neuron-2.31", "neuron-2.x", "build"]
    records = {name: record(name, {}) for name in names}
    records["mine"] = replace(records["mine"], run=replace(records["mine"].run, vendor="cuda"))
    records["build"] = record("build", {}, evidence="compile-only")
    assert list(merge(reversed(records.values()))) == names

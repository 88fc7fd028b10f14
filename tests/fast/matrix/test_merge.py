"""Many files make one column, in any order, and none can hide what another says."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelgrid.junit.read import read
from kernelgrid.matrix.merge import merge
from kernelgrid.model.results import STATUSES, Column, Result
from kernelgrid.storage.junit_writer import document, suite_names
from support.scratch import column


def statuses(merged):
    return {test: result.status for _, test, result in merged["gpu"].results()}


def shard(place, tests, **fields):
    run = f"run {place}"
    return column("gpu", tests, run=run, shards={place: run}, **fields)


def as_xml(columns):
    return "".join(document((c, s) for c in columns.values() for s in suite_names(c)))


tests = st.dictionaries(st.sampled_from("abcd"), st.sampled_from(STATUSES), max_size=3)
states = st.sampled_from(["ran", "ran", "interrupted"])
shards = st.builds(shard, st.sampled_from(["1/3", "2/3", "3/3"]), tests, state=states)
foreign = tests.map(lambda t: column("gpu", t, run="", started="", evidence="unverified"))


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(shards | foreign, min_size=1, max_size=5), st.randoms())
def test_neither_order_nor_a_round_trip_changes_the_matrix(tmp_path_factory, parts, random):
    merged = merge(parts)
    assert as_xml(merge(random.sample(parts, len(parts)))) == as_xml(merged)
    path = tmp_path_factory.getbasetemp() / "merged.xml"
    path.write_text(as_xml(merged))
    assert merge(read(path, "")) == merged
    bad = {test for part in parts for _, test, result in part.results() if result.bad}
    assert bad <= {test for _, test, result in merged["gpu"].results() if result.bad}


def test_a_lost_shard_shows_until_it_arrives():
    partly = merge([shard("1/3", {"a": "passed"}), shard("3/3", {"c": "passed"})])
    assert statuses(partly) == {"a": "passed", "c": "passed", "shard 2/3": "missing"}
    whole = merge([partly["gpu"], shard("2/3", {"b": "passed"})])
    assert statuses(whole) == dict.fromkeys("abc", "passed")


@pytest.mark.parametrize(
    ("other", "fault"),
    [
        ({"split": "another"}, {"split": "error"}),
        ({"versions": {"nki": "0.7"}}, {"versions": "error"}),
        ({"state": "no-device"}, {"shard 2/2": "missing"}),
        ({"driver": "another", "setup": "another"}, {}),
    ],
)
def test_shards_that_do_not_belong_together(other, fault):
    same = {"split": "one", "setup": "one", "sdk": ["nki"], "versions": {"nki": "0.6"}}
    merged = merge([shard("1/2", {"a": "passed"}, **same), shard("2/2", {}, **same | other)])
    assert statuses(merged) == {"a": "passed"} | fault


def test_a_later_run_replaces_an_earlier_one_and_says_what_it_leaves_out():
    old = column("gpu", {"a": "failed", "b": "failed"}, run="old", setup="one")
    new = column("gpu", {"a": "passed"}, started="2026-02", setup="one")
    assert statuses(merge([old, new])) == {"a": "passed", "b": "failed"}
    new.setup = "two"
    assert statuses(merge([old, new])) == {"a": "passed"}
    assert "another set-up is left out" in merge([old, new])["gpu"].reason


def test_someone_elses_pass_never_counts_as_one_on_the_device():
    ours = column("gpu", {"a": "passed"}, evidence="device")
    theirs = Column("gpu", suites={"unit": {"b": Result("passed")}})
    assert merge([ours, theirs])["gpu"].evidence == "unverified"


def test_columns_are_grouped_by_vendor_and_ordered_by_version():
    names = ["cuda-9", "cuda-12", "mine", "neuron-2.9", "neuron-2.31", "neuron-2.x", "build"]
    columns = [Column(name, vendor="cuda" * (name == "mine")) for name in names]
    columns[-1].evidence = "compile-only"
    assert list(merge(reversed(columns))) == names

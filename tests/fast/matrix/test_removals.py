"""Where `--allow-removed` cannot tell that a test has left the source, it is a regression."""

import pytest

from kernelgrid.matrix.changes import ChangeKind, Rules, compare_columns
from kernelgrid.matrix.merge import merge
from kernelgrid.model.census import Census
from kernelgrid.model.shards import Shard
from support.records import foreign, record

KEPT, GONE = "a.py::test_kept", "a.py::test_gone"
STILL = {KEPT: "passed"}


def run(tests, census=(), **fields):
    return record("cpu", tests, census={"unit": Census(is_taken=True, **dict(census))}, **fields)


def fate(*new, old=None, test=GONE):
    old = old or run({KEPT: "passed", test: "passed"}, commit="old")
    changes = compare_columns(merge([old])["cpu"], merge(new)["cpu"], Rules(allow_removed=True))
    (change,) = [change for change in changes if change.test == test]
    assert (change.kind is ChangeKind.VANISHED) == change.how.endswith("-> removed")
    return change.how.removeprefix("passed -> ")


@pytest.mark.parametrize(
    ("new", "how"),
    [
        (run(STILL), "removed"),
        (run({}, state="install-failed"), "install-failed"),
        (run(STILL, state="interrupted"), "interrupted"),
        (run(STILL, is_partial=True), "absent (its column did not run in full)"),
        (run(STILL, shard=Shard(1, 2)), "absent (its column did not run in full)"),
        (run({**STILL, "(suite)": "missing"}), "absent ((suite): missing)"),
        (run(STILL, commit="old"), "absent (the source is the same)"),
        (run(STILL, {"digest": "of an untracked edit"}, commit="old"), "removed"),
        (foreign("cpu", STILL), "absent (nothing shows that it was removed)"),
        (record("cpu", STILL), "absent (nothing shows that it was removed)"),
    ],
)
def test_only_a_whole_run_of_ours_shows_a_removal(new, how):
    assert fate(new) == how


def test_every_shard_has_a_say():
    first = run(STILL, id="1", shard=Shard(1, 2))
    assert fate(first, run({}, id="2", shard=Shard(2, 2))) == "removed"
    assert "deselected" in fate(first, run({}, {"deselected": (GONE,)}, id="2", shard=Shard(2, 2)))


def test_another_tools_file_may_be_lost():
    assert fate(run(STILL), old=foreign("cpu", {GONE: "passed"})) != "removed"


def test_a_module_that_pyargs_no_longer_names_may_still_be_there():
    new = run({"suites.norm::test_x": "passed"}, {"modules": ("suites.norm", "package")})
    assert fate(new, test="suites.rope::test_x") != "removed"
    assert fate(new, test="suites.norm::test_y") == "removed"
    assert fate(new, test="package.test_a::test_x") == "removed"


@pytest.mark.parametrize(
    ("added", "is_removed"),
    [
        ({"a.py::test_new": "passed"}, True),
        ({"a.py::test_new": "passed", "a.py::test_gpu": "skipped"}, True),
        ({"b.py": "skipped"}, True),
        ({"a.py::test_new": "skipped"}, False),
        ({"a.py::test_new": "failed"}, False),
        ({f"{GONE}[NOTSET]": "skipped"}, False),
    ],
)
def test_a_new_name_must_pass(added, is_removed):
    assert (fate(run(STILL | added)) == "removed") == is_removed


def test_a_file_may_be_renamed_but_not_skipped_or_deselected_as_well():
    test = "old.py::test_x"
    assert fate(run({**STILL, "new.py::test_x": "passed"}), test=test) == "removed"
    assert fate(run({**STILL, "new.py": "skipped"}), test=test) != "removed"
    deselecting = run(STILL, {"deselected": ("new.py",)})
    assert fate(deselecting, test=test) != "removed"
    of_first_release = record("cpu", {**STILL, test: "passed"})
    assert fate(deselecting, test=test, old=of_first_release) == "removed"

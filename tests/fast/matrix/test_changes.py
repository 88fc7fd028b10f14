"""What changed between two matrices, and along the versions of an SDK."""

from dataclasses import replace

import pytest

from kernelgrid.matrix.changes import compare
from kernelgrid.matrix.matrix import Matrix
from kernelgrid.matrix.merge import merge
from kernelgrid.matrix.news import describe
from kernelgrid.matrix.turns import along_versions
from kernelgrid.model.facts import Better, Facts, Scale
from support.records import column, matrix, passed, proven, record


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        *(("passed", new, "regression") for new in ("failed", "skipped", "unsupported", "xfailed")),
        ("passed", None, "regression"),
        ("flaky", "missing", "regression"),
        ("xfailed", "crashed", "regression"),
        (proven(), passed(device="cpu"), "regression"),
        (proven(), proven(), None),
        ("passed", passed(device="cpu"), None),  # that device had no proof
        ("failed", "passed", "fix"),
        ("xfailed", "xpassed", "fix"),
        ("unsupported", "passed", "fix"),
        (None, "failed", "new"),
        ("skipped", None, "vanished"),
        ("failed", "skipped", "marked"),
        ("passed", "flaky", "marked"),
        (passed(budget_used=0.3), passed(budget_used=0.9), "marked"),
        (passed(microseconds=100), passed(microseconds=70), "marked"),
        (passed(budget_used=0.01), passed(budget_used=0.05), None),
        (passed(microseconds=100), passed(microseconds=110), None),
        ("failed", "failed", None),
    ],
)
def test_kinds(old, new, kind):
    sides = [{"other": "passed"} | ({"t": side} if side else {}) for side in (old, new)]
    changes = compare(*(matrix(column("gpu", tests, evidence="device")) for tests in sides))
    assert [change.kind for change in changes] == ([kind] if kind else [])


def test_the_first_version_that_broke_or_mended_a_test():
    history = {
        "3.10": "passed",
        "3.6": "passed",
        "3.7": "skipped",
        "3.8": "failed",
        "3.9": "failed",
    }
    columns = [column(f"triton-{version}", {"t": status}) for version, status in history.items()]
    others = [column("gfx942", {"t": "passed"}), column("gfx950", {"t": "failed"})]
    turns = [(turn.kind, turn.env) for turn in along_versions(matrix(*columns, *others))]
    assert turns == [
        ("regression", "triton-3.7"),
        ("regression", "triton-3.8"),
        ("fix", "triton-3.10"),
    ]


def broke_in(*columns):
    return [turn.env for turn in along_versions(matrix(*columns)) if turn.kind == "regression"]


@pytest.mark.parametrize(
    ("old", "new", "is_axis"),
    [
        ("cuda-12-triton-3.8", "cuda-12-triton-3.9", True),
        ("cuda-11-triton-3.9", "cuda-12-triton-3.9", True),
        ("triton-3.10rc1", "triton-3.10", True),
        ("sdk-1.1", "sdk-v1.10", True),
        ("neuron-2.31", "neuron-2.x", True),
        ("py3.9", "py3.10", True),
        ("cuda-11-triton-3.8", "cuda-12-triton-3.9", False),
        ("sm80", "sm90", False),
    ],
)
def test_an_axis_by_names_alone(old, new, is_axis):
    found = broke_in(column(new, {"t": "failed"}), column(old, {"t": "passed"}))
    assert found == ([new] if is_axis else [])


def test_a_declared_axis_and_numbered_copies():
    def pair(versions, declare):
        for version, status in zip(versions, ["passed", "failed"], strict=True):
            axis = {"template": "gpu{version}", "axes": {"version": version}} if declare else {}
            name = f"gpu{version}" if declare else f"gpu-{version}"
            yield column(name, {"t": status}, versions={"torch": "2"}, **axis)

    assert broke_in(*pair(["9", "10"], declare=True)) == ["gpu10"]
    assert broke_in(*pair(["0", "1"], declare=False)) == []
    assert broke_in(*pair(["a", "b"], declare=True)) == []


@pytest.mark.parametrize("source", [{"commit": "bbb"}, {"commit": "aaa", "edits": "some"}])
def test_a_version_is_not_blamed_where_the_source_differs_too(source):
    old = column("sdk-1.0", {"t": "passed"}, commit="aaa")
    [section] = describe(
        [], along_versions(matrix(old, column("sdk-2.0", {"t": "failed"}, **source)))
    )
    assert section.lines[0].startswith("differs in sdk-2.0")


def test_a_pass_that_could_not_run_again_is_a_regression():
    ran = record("gpu", {"t": "passed"})
    after = merge([ran, record("gpu", {}, id="later", started="2027", state="no-device")])
    [change] = compare(Matrix(merge([ran])), Matrix(after))
    assert (change.kind, change.how) == ("regression", "passed -> no-device")


@pytest.mark.parametrize(
    ("better", "new", "how"),
    [
        (Better.LOWER, 20, ["speed worse (10 -> 20 ms)"]),
        (Better.HIGHER, 20, ["speed better (10 -> 20 ms)"]),
        (Better.LOWER, 0, ["speed better (10 -> 0 ms)"]),
        (Better.LOWER, 11, []),
        (None, 20, ["speed changed (10 -> 20 ms)"]),
    ],
)
def test_a_users_own_figure(better, new, how):
    def side(value):
        facts = Facts({"speed": str(value)}, {"speed": Scale("ms", better)})
        return matrix(column("gpu", {"t": replace(passed(), facts=facts)}))

    assert [change.how for change in compare(side(10), side(new))] == how

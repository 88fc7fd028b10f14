"""What changed between two matrices, and along the versions of an SDK."""

import pytest

from kernelgrid.matrix.changes import along_versions, compare
from kernelgrid.matrix.matrix import Matrix
from kernelgrid.model.results import Result
from support.scratch import column


def matrix(*columns):
    return Matrix({one.name: one for one in columns})


def passed(**properties):
    return Result("passed", properties={name: str(value) for name, value in properties.items()})


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        *(("passed", new, "regression") for new in ("failed", "skipped", "unsupported", "xfailed")),
        ("passed", None, "regression"),
        ("flaky", "missing", "regression"),
        ("xfailed", "crashed", "regression"),
        ("passed", passed(device="cpu"), "regression"),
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
    assert [change.kind for change in changes] == [kind] * bool(kind)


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
    assert turns == [("regression", "triton-3.8"), ("fix", "triton-3.10")]

"""`--allow-removed`, on each way in which a real run can lose a test."""

import shutil

from kernelgrid.matrix.changes import ChangeKind, Rules, compare
from kernelgrid.storage import matrix_json

ONE = "def test_x(): pass\n"
TWO = ONE + "def test_y(): pass\n"
CASES = "import pytest\n@pytest.mark.parametrize('n', {})\ndef test_x(n): pass\n"
SKIP = "import pytest\npytest.importorskip('no_such_sdk')\n"
MARK = "import pytest\n@pytest.mark.skip\n"
CLASS = "class TestA:\n    def test_x(self): pass\n"
MIXED = ONE + MARK + "def test_y(): pass\n"
DROP = "def pytest_collection_modifyitems(items):\n    items[:] = [i for i in items if {}]\n"

# A file under tests/, as it was and as it is; None, if it is not there.
REMOVALS = {
    "test_renamed.py": (TWO, TWO.replace("test_x", "test_z")),
    "test_deleted.py": (TWO, ONE),
    "test_case_deleted.py": (CASES.format([1, 2]), CASES.format([1])),
    "test_case_renamed.py": (CASES.format([1]), CASES.format([2])),
    "test_class_renamed.py": (CLASS, CLASS.replace("TestA", "TestB")),
    "test_class_emptied.py": (CLASS, "class TestA: pass"),
    "test_file_deleted.py": (ONE, None),
    "test_file_renamed.py": (MIXED, None),
    "test_new_name.py": (None, MIXED),
    "emptied/test_last.py": (ONE, None),
}
LOSSES = {
    "test_skips.py": (ONE, SKIP + ONE),
    "test_import_error.py": (ONE, "import no_such_sdk\n" + ONE),
    "test_syntax_error.py": (ONE, "def test_x(:"),
    "test_crashes.py": (ONE, "import os\nos._exit(9)\n" + ONE),
    "test_no_cases.py": (CASES.format([1]), CASES.format([])),
    "test_bad_cases.py": (CLASS, "import pytest\n@pytest.mark.parametrize('n', [1])\n" + CLASS),
    "test_class_skipped.py": (CLASS, MARK + CLASS),
    "test_class_with_init.py": (CLASS, CLASS + "    def __init__(self): pass"),
    "test_under_if.py": (TWO, "if False:\n    " + TWO),
    "test_assigned.py": ("test_x = lambda: None", "if False:\n    test_x = lambda: None"),
    "test_switched_off.py": (ONE, ONE + "test_x.__test__ = False"),
    "test_renamed_and_skipped.py": (TWO, MARK + TWO.replace("test_x", "test_z")),
    "test_ignored.py": (ONE, ONE),
    "test_by_option.py": (ONE, ONE),
    "test_by_hook.py": (CASES.format([1, 7]), CASES.format([1, 7])),
    "skipped/test_inside.py": (ONE, ONE),
    "ignored/test_in_folder.py": (ONE, ONE),
}
OTHER_FILES = {
    "tests/conftest.py": (
        None,
        "collect_ignore = ['test_ignored.py', 'ignored']\n" + DROP.format("'[7]' not in i.name"),
    ),
    "tests/skipped/conftest.py": (None, SKIP),
    "more/a/test_a.py": (TWO, "if False:\n    " + TWO),
    "more/a/test_b.py": (ONE, MARK + ONE),
    "more/left/test_left.py": (ONE, ONE),
    "more/moved/test_moved.py": (ONE, None),
    "more/there/test_moved.py": (None, ONE),
}
ROWS = "cases = '(?P<name>\\w+): (?P<status>\\w+)'"
BEFORE = f"""
[suites]
unit = {{ pytest = ["tests"], workers = 1 }}
old-name = {{ pytest = ["more"], workers = 1 }}
deleted = {{ command = ["true"] }}
dropped = {{ command = ["true"] }}
shorter = {{ command = ["printf", "a: ok\\nb: ok\\n"], {ROWS} }}
dies = {{ command = ["printf", "a: ok\\nb: ok\\n"], {ROWS} }}
stops = {{ command = ["printf", "a: ok\\nb: ok\\n"], {ROWS} }}
[envs.cpu]
"""
AFTER = f"""
[suites]
unit = {{ pytest = ["tests", "-k", "not by_option"], workers = 1 }}
new-name = {{ pytest = ["more/a", "more/there"], workers = 1 }}
dropped = {{ command = ["true"] }}
shorter = {{ command = ["echo", "a: ok"], {ROWS} }}
dies = {{ command = ["sh", "-c", "echo a: ok; kill -9 $$"], {ROWS} }}
stops = {{ command = ["sh", "-c", "echo a: failed; exit 1"], {ROWS} }}
[envs.cpu]
suites = ["unit", "new-name", "shorter", "dies", "stops"]
"""


def write(project, side):
    files = {f"tests/{name}": texts for name, texts in (REMOVALS | LOSSES).items()} | OTHER_FILES
    for name, texts in files.items():
        (project.root / name).unlink(missing_ok=True)
        if texts[side] is not None:
            project.write(name, texts[side])
    project.write("ci/matrix.toml", (BEFORE, AFTER)[side])


def listed(project, kind):
    """What became of each test with that kind of change."""
    old, new = (matrix_json.load(project.root / name) for name in ("old.json", "reports"))
    found = compare(old, new, rules=Rules(allow_removed=True))
    return {f"{one.suite}::{one.test}": one.how for one in found if one.kind is kind}


def files_of(tests):
    return {test.split("::")[1].removeprefix("tests/") for test in tests if test.startswith("unit")}


def test_only_what_has_left_the_source_is_allowed(project):
    write(project, 0)
    project.run()
    shutil.copy(project.root / "reports/matrix.json", project.root / "old.json")
    write(project, 1)
    shutil.rmtree(project.root / "more/moved")
    project.run(code=1)

    lost, removed = listed(project, ChangeKind.REGRESSION), listed(project, ChangeKind.VANISHED)
    assert files_of(lost) == set(LOSSES)
    assert files_of(removed) == set(REMOVALS) - {"test_new_name.py"}
    assert {test: how for test, how in lost.items() if not test.startswith("unit")} == {
        "dies::b": "passed -> not run",
        "dropped::(suite)": "passed -> absent (its suite did not run)",
        "old-name::more/a/test_a.py::test_x": (
            "passed -> absent (it is still there, but is not collected)"
        ),
        "old-name::more/a/test_b.py::test_x": "passed -> absent (skipped in new-name)",
        "old-name::more/left/test_left.py::test_x": (
            "passed -> absent (more/left is still there, but is not collected)"
        ),
        "stops::a": "passed -> failed",
        "stops::b": "passed -> absent (its suite failed, and may not have got to it)",
    }
    assert {test: how for test, how in removed.items() if not test.startswith("unit")} == {
        "deleted::(suite)": "passed -> removed",
        "old-name::more/a/test_a.py::test_y": "passed -> removed",
        "old-name::more/moved/test_moved.py::test_x": "passed -> removed",
        "shorter::b": "passed -> removed",
    }

    # The XML alone gives the same answer.
    arguments = ("reports/cpu", "--out", "again", "--baseline", "old.json", "--allow-removed")
    assert f"Regressions ({len(lost)})" in project.kernelgrid("report", *arguments, code=1)

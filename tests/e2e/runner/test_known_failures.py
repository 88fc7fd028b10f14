"""Known failures."""

import pytest


def known(project, *entries):
    tables = (f'[[known]]\nreason = "upstream"\n{entry}' for entry in entries)
    project.write("ci/expected.toml", "\n".join(tables))


@pytest.fixture
def suite(project):
    project.configure()
    project.write(
        "tests/test_a.py",
        """
        import os, pytest
        @pytest.mark.parametrize("case", ["ragged"])
        def test_op(case): exec(os.environ["BODY"])
        def test_other(): pass
        """,
    )


@pytest.mark.parametrize(
    ("body", "keys", "status"),
    [
        ("assert 0", 'status = "failed"', "xfailed"),
        ("os.abort()", 'status = "failed"', "crashed"),
        ("os.abort()", 'status = "crashed"', "xfailed"),
        ("pass", 'status = "failed"', "xpassed"),
        ("pytest.skip()", 'status = "failed"', "skipped"),
        ("assert 0", 'status = "failed"\nenvs = "c*"\nwhen = "PyTest>=7,<999"', "xfailed"),
        ("assert 0", 'status = "failed"\nenvs = "gpu*"', "failed"),
        ("assert 0", 'status = "failed"\nwhen = "pytest<7"', "failed"),
        ("assert 0", 'status = "failed"\nwhen = "not-installed<7"', "failed"),
        ("assert 0, 'rows are zero'", 'status = "failed"\nmessage = "are zero"', "xfailed"),
        ("1 / 0", 'status = "failed"\nmessage = "are zero"', "failed"),
    ],
)
def test_an_entry_applies_only_as_written(project, suite, body, keys, status):
    known(project, f'test = "unit::*test_op[ragged]"\n{keys}')
    code = int(status not in ("xfailed", "skipped"))
    project.run(code=code, BODY=body)
    assert project.statuses() == {"test_op[ragged]": status, "test_other": "passed"}
    project.kernelgrid("report", code=code)


def test_a_known_failure_does_not_trip_x(project, suite):
    known(project, 'test = "*test_op*"\nstatus = "failed"')
    assert "1 xfailed: upstream" in project.run("--", "-x", BODY="assert 0")
    assert project.statuses()["test_other"] == "passed"

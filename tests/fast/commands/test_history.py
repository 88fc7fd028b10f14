"""What `kernelgrid history` prints."""

import pytest
from tests.support.records import nth, passed, result

from kernelgrid import cli
from kernelgrid.storage import history_folder


@pytest.fixture
def history(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(*arguments, code=0):
        before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
        assert cli.main(["history", *arguments]) == code
        assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before
        return "".join(capsys.readouterr())

    return call


@pytest.fixture
def many(tmp_path):
    for env in ("cpu", "gpu"):
        for number in range(30):
            tests = {f"t.py::test_steady[{case}]": "passed" for case in range(50)}
            tests["t.py::test_breaks"] = result("failed" if number >= 10 else "passed", seconds=1.5)
            tests["t.py::test_drifts[b]"] = passed(budget_used=0.1 + number / 40)
            sdk = {"sdk": ("triton",), "versions": {"triton": "3.6"}}
            history_folder.add(tmp_path / "reports", nth(number, tests, env=env, **sdk))


def test_without_a_history_it_says_so(history):
    assert "There is no history in reports yet" in history()
    assert "nowhere: no such file" in history("--history", "nowhere", code=2)


def test_without_a_pattern_it_lists_what_changed(history, many):
    output = history()
    assert output.startswith(
        "cpu, gpu: failed since c10 (passed at c9)\n    unit::t.py::test_breaks"
    )
    assert "10 passed, 20 failed" in output
    assert "test_drifts[b]: its share of the error budget has climbed" in output
    assert "102 unchanged" in output
    assert "test_steady" not in output
    assert history("--all").count("test_steady") == 50


def test_one_test_is_shown_run_by_run(history, many):
    lines = [line.split()[2:] for line in history("test_breaks", "--env", "g*").splitlines()]
    assert ["c9", "passed", "1.50", "s", "triton", "3.6"] in lines
    assert ["c10", "failed", "1.50", "s", "triton", "3.6"] in lines
    assert not any("c15" in line for line in lines)
    assert " c15 " in history("test_breaks", "--all")


@pytest.mark.parametrize(
    "pattern", ["unit::t.py::test_drifts[b]", "unit::t.py::test_drifts", "*drifts[*]", "drifts"]
)
def test_patterns(history, many, pattern):
    output = history(pattern)
    assert output.startswith("unit::t.py::test_drifts[b]\n  cpu: passed since c0")
    assert output.count("unit::") == 1


def test_no_match_is_an_error(history, many):
    assert "Did you mean 'test_breaks'?" in history("test_braeks", code=2)
    assert "Did you mean 'gpu'?" in history("--env", "gpuu", code=2)

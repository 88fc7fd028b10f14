"""`workers = "auto"` starts xdist only where the last run says that it pays."""

import pytest

from support.records import column, result


@pytest.mark.parametrize(
    ("count", "seconds", "worker"),
    [(0, 0, "master"), (4, 1, "master"), (4, 10, "gw"), (30_000, 0.001, "master")],
    ids=["unknown", "short", "long", "many-trivial"],
)
def test_auto(project, count, seconds, worker):
    project.configure('pytest = ["tests"]')
    project.write("tests/test_a.py", "def test(worker_id): open('worker', 'w').write(worker_id)")
    if count:
        tests = {f"test_{n}": result("passed", seconds=seconds) for n in range(count)}
        project.store(column("cpu", tests), name="reports/cpu/unit.xml")
    project.run("--jobs", "2")
    assert project.read("worker").startswith(worker)


@pytest.fixture
def slow(project):
    """A suite that is on record as worth workers."""
    project.configure('pytest = ["tests"]')
    tests = {f"test_{n}": result("passed", seconds=30) for n in range(2)}
    project.store(column("cpu", tests), name="reports/cpu/unit.xml")


@pytest.mark.parametrize(
    ("file", "text", "reason"),
    [
        ("conftest.py", "import os\nos.chdir(os.path.dirname(__file__))", "the current folder"),
        ("test_b.py", "import pytest\n@pytest.mark.order(1)\ndef test_b(): pass", "their order"),
        (
            "test_b.py",
            "import pytest\n@pytest.fixture\ndef benchmark(): pass\ndef test_b(benchmark): pass",
            "it has benchmarks",
        ),
    ],
    ids=["folder", "order", "benchmark"],
)
def test_what_workers_would_change_keeps_it_in_one_process(project, slow, file, text, reason):
    project.write(f"tests/{file}", text)
    project.write(
        "tests/test_a.py",
        "import os\ndef test_a(worker_id): print(worker_id, file=open(os.environ['RAN'], 'a'))",
    )
    assert reason in project.run("--jobs", "2", RAN=str(project.root / "ran"))
    assert project.read("ran") == "master\n"


def test_a_failure_in_unasked_workers_is_checked_in_one_process(project, slow):
    project.write("tests/test_a.py", "import sys\ndef test_first(): sys.is_set_up = True")
    project.write("tests/test_b.py", "import sys\ndef test_second(): assert sys.is_set_up")
    assert "ran again in one process" in project.run("--jobs", "2")
    assert project.statuses() == {"test_first": "passed", "test_second": "passed"}
    attempts = project.results()["test_second"]["attempts"]
    assert [attempt["status"] for attempt in attempts] == ["failed", "passed"]

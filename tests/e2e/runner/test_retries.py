"""Only a real retry of the same thing makes a failure `flaky`, and no attempt is forgotten."""

import shutil

import pytest

RETRIES = 'pytest = ["tests"]\nworkers = 1\nretries = 1'


def test_a_failure_on_one_worker_stands_whether_another_passes_before_or_after(project):
    project.configure('pytest = ["tests", "-n", "2", "--dist=each"]')
    project.write(
        "tests/test_a.py",
        """
        import os, pathlib, pytest, time
        worker = os.environ.get("PYTEST_XDIST_WORKER")

        @pytest.fixture(autouse=True)
        def note(request): pathlib.Path(f"{worker}-{request.node.name}").touch()

        def wait_for(name):
            deadline = time.monotonic() + 60
            while not os.path.exists(name) and time.monotonic() < deadline: time.sleep(0.05)

        def test_fails_first():
            assert worker != "gw0", "a bad device"
            wait_for("gw0-test_fails_last")
        def test_fails_last():
            if worker == "gw0": wait_for("gw1-test_fine")
            assert worker != "gw0", "a bad device"
        def test_fine(): pass
        """,
    )
    project.run("--jobs", "2", code=1)
    assert project.statuses() == {
        "test_fails_first": "failed",
        "test_fails_last": "failed",
        "test_fine": "passed",
    }
    assert "a bad device" in project.results()["test_fails_first"]["message"]


@pytest.mark.parametrize("scope", ["module", "session"])
def test_a_retry_does_not_hide_the_teardown_of_a_shared_fixture(project, scope):
    project.configure(RETRIES)
    project.write(
        "tests/test_a.py",
        f"""
        import pytest
        @pytest.fixture(scope="{scope}")
        def queue():
            yield
            raise RuntimeError("the queue did not drain")
        def test_with_it(queue): pass
        def test_without_it(): pass
        """,
    )
    project.run(code=1)
    assert "flaky" not in project.statuses().values()
    errors = [each["message"] for each in project.results().values() if each["status"] == "error"]
    assert "the queue did not drain" in "".join(errors)


@pytest.mark.parametrize(
    "suite",
    [RETRIES, 'pytest = ["tests", "--reruns=1"]\nworkers = 1'],
    ids=["retries", "rerunfailures"],
)
def test_every_attempt_is_kept_and_travels_in_the_xml(project, all_plugins, suite):
    project.configure(suite)
    project.write(
        "tests/test_a.py",
        """
        import os
        def attempt(name):
            with open(name, "a") as tally: tally.write("x")
            return os.path.getsize(name)
        def test_late():
            if attempt("late") == 1: raise ValueError("a cold start")
        def test_never(): raise ValueError(f"try {attempt('never')}")
        def test_at_once(): pass
        """,
    )
    project.run(code=1)
    results = project.results()
    assert project.statuses() == {
        "test_late": "flaky",
        "test_never": "failed",
        "test_at_once": "passed",
    }
    late, never = results["test_late"]["attempts"], results["test_never"]["attempts"]
    assert [attempt["status"] for attempt in late] == ["failed", "passed"]
    assert "a cold start" in late[0]["message"]
    assert [attempt["status"] for attempt in never] == ["failed", "failed"]
    assert "try 1" in never[0]["message"]
    assert "try 2" in never[1]["message"]

    shutil.move(project.root / "reports/cpu/unit.xml", project.root / "sent.xml")
    for folder in ("reports", ".nox", "ci"):
        shutil.rmtree(project.root / folder, ignore_errors=True)
    project.kernelgrid("report", "sent.xml", code=1)
    assert project.results() == results

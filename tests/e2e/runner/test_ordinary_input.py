"""Nothing hangs or dies on a careless pattern, a long line, a lost reader or a lost worker."""

import os
import signal
import subprocess

import pytest

from support.scratch import KERNELGRID, TRACEBACK

RUN = [*KERNELGRID, "run", "cpu", "--here"]
HANG_SECONDS = 90
BACKTRACKS = r"^(?P<name>(\w+-?)+) is (?P<status>ok|fail)"
NEVER_MATCHED = "compiling_the_fused_attention_kernel_for_every_head_size_and_dtype!"


def finish(process):
    """The output of a command that may end with any code, but must end."""
    try:
        output = process.communicate(timeout=HANG_SECONDS)[0]
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        raise
    assert TRACEBACK not in output, output
    return output


@pytest.mark.parametrize(
    ("suite", "key"),
    [
        ('command = ["python", "test_a.py"]', "cases"),
        ('command = ["python", "test_a.py"]', "fail-on"),
    ],
    ids=["command-cases", "command-fail-on"],
)
def test_a_pattern_that_backtracks_for_ever_is_named(project, suite, key):
    project.configure(f"{suite}\ntimeout = 5\n{key} = '{BACKTRACKS}'")
    project.write(
        "test_a.py",
        f"""
        def test_a(): print({NEVER_MATCHED!r})
        if __name__ == "__main__": test_a()
        """,
    )
    process = project.start(*RUN)
    output = finish(process)
    assert process.returncode == 1, output
    assert project.statuses()["(suite)"] == "error"
    assert key in project.results()["(suite)"]["message"]


def test_a_long_line_of_json_does_not_time_out(project):
    project.configure('pytest = ["tests"]\nworkers = 1\ntimeout = 20')
    project.write(
        "tests/test_a.py",
        """
        import json
        line = json.dumps({f"tile{n}": "ok" for n in range(80_000)}, separators=(",", ":"))
        def test_prints(): print("tuned", line)
        def test_raises(): raise ValueError(f"tuned {line}")
        """,
    )
    project.run(code=1)
    assert project.statuses() == {"test_prints": "passed", "test_raises": "failed"}


@pytest.mark.parametrize(
    "rest",
    [
        "| { head -1; exec <&-; touch unread; }",
        "-- -v -s | { head -1; exec <&-; touch unread; }",
        "> /dev/full",
    ],
    ids=["pipe", "pipe-with-pytests-output", "full-disk"],
)
def test_a_run_goes_on_when_its_output_cannot_be_written(project, rest):
    project.configure('pytest = ["tests"]\nworkers = 1\ntimeout = 60')
    project.write(
        "tests/test_a.py",
        """
        import os, time
        def test_waits():
            while not os.path.exists("unread"): time.sleep(0.05)
        def test_fails(): assert False
        def test_prints(): print("to nobody")
        """,
    )
    if "head" not in rest:
        project.write("unread")
    process = project.start("bash", "-o", "pipefail", "-c", f'"$@" {rest}', "bash", *RUN)
    output = finish(process)
    assert process.returncode in (1, 3), output
    assert project.column()["state"] == "ran"
    assert project.statuses() == {
        "test_waits": "passed",
        "test_fails": "failed",
        "test_prints": "passed",
    }


@pytest.mark.parametrize("when", ["not os.path.exists('died')", "True"], ids=["once", "always"])
def test_a_worker_that_dies_as_it_starts_costs_no_test(project, when):
    project.configure('pytest = ["tests"]\nworkers = 2')
    project.write(
        "conftest.py",
        f"""
        import os, signal
        if os.environ.get("PYTEST_XDIST_WORKER") == "gw0" and {when}:
            open("died", "w").close()
            signal.raise_signal(signal.SIGKILL)
        """,
    )
    project.write("tests/test_a.py", "def test_a(): pass\ndef test_b(): pass")
    output = finish(project.start(*RUN, "--jobs", "2"))
    assert (project.root / "died").exists()
    statuses = project.statuses()
    assert (statuses.get("test_a"), statuses.get("test_b")) == ("passed", "passed"), output

"""Signals to kernelgrid or to Nox keep what has finished, and leave nothing running."""

import os
import signal
import sys

import pytest

from support.scratch import KERNELGRID, NOX, wait_until

CUT_SHORT = {"test_done": "passed", "test_slow": "missing", "test_never": "missing"}
COMMANDS = {
    "kernelgrid": [*KERNELGRID, "run", "cpu", "--here"],
    "nox": [*NOX, "-s", "cpu"],
    "nox-j": [*NOX, "-j", "2"],
}


@pytest.fixture
def stuck(project):
    """Starts a run, and returns once its second test hangs with a grandchild about."""
    project.configure()
    project.write(
        "tests/test_a.py",
        """
        import ctypes, os, pathlib, signal, subprocess
        def test_done(): pass
        def test_slow():
            if os.environ.get("HANG"):
                subprocess.Popen(["sleep", "1000"], start_new_session=True)
                signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
                pathlib.Path("hanging").touch()
                ctypes.PyDLL(None).sleep(1000)
        def test_never(): pass
        """,
    )

    def start(command):
        process = project.start(*COMMANDS[command], HANG="1")
        wait_until((project.root / "hanging").exists)
        return process

    return start


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_polite_signal_keeps_finished_results(project, stuck, command, send, number):
    process = stuck(command)
    send(process.pid, number)
    output = process.communicate(timeout=60)[0]
    assert process.returncode == (128 + number if command == "kernelgrid" else 130), output
    assert output.count("Report: ") == 1
    assert project.statuses() == CUT_SHORT
    assert project.column()["state"] == "interrupted"


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_report_recovers_from_sigkill(project, stuck, command, send):
    project.call(*COMMANDS[command], code=0)  # green results, which must not survive
    process = stuck(command)
    send(process.pid, signal.SIGKILL)
    process.communicate(timeout=60)
    wait_until(lambda: not project.processes())
    project.kernelgrid("report", code=1)
    assert project.statuses() == CUT_SHORT
    assert project.column()["state"] == "interrupted"


def test_the_xml_of_a_killed_run_is_not_green_without_its_journal(project, stuck):
    project.run()
    process = stuck("kernelgrid")
    process.kill()
    process.communicate()
    project.kernelgrid("report", "reports/cpu/*.xml", code=1)
    assert project.column()["state"] == "interrupted"


def test_a_killed_supervisor_takes_its_suites_along(project, stuck):
    process = stuck("kernelgrid")
    (supervisor,) = [p for p in project.processes() if "supervisor" in project.command_of(p)]
    os.kill(supervisor, signal.SIGKILL)
    assert "the runner stopped" in process.communicate(timeout=60)[0]
    assert process.returncode == 3
    project.kernelgrid("report", code=1)
    assert project.statuses() == CUT_SHORT


def test_report_leaves_a_live_run_alone(project, stuck):
    process = stuck("kernelgrid")
    project.kernelgrid("report", code=1)
    process.terminate()
    process.communicate(timeout=60)
    assert project.statuses() == CUT_SHORT


def test_a_suite_that_never_started_shows_as_missing(project, stuck):
    project.configure(more='[suites.later]\npytest = ["tests"]')
    process = project.start(*COMMANDS["kernelgrid"], "--jobs", "1", HANG="1")
    wait_until((project.root / "hanging").exists)
    process.terminate()
    process.communicate(timeout=60)
    assert project.statuses("later") == {"(suite)": "missing"}


@pytest.mark.parametrize(
    "command", [[*KERNELGRID, "run", "cpu"], [*NOX, "-s", "cpu"]], ids=["run", "nox"]
)
def test_a_failed_command_is_noticed_although_the_starter_ignores_sigchld(project, command):
    project.configure(suite='command = ["true"]', env='setup = "exit 7"')
    starter = """import os, signal, sys
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
os.execvp(sys.argv[1], sys.argv[1:])"""
    process = project.start(sys.executable, "-c", starter, *command, UV_OFFLINE="1")
    output = " ".join(process.communicate()[0].split())
    assert "a command of 'setup' exited with code 7" in output
    assert process.returncode

"""A test that is cut off names the case that it had announced."""

import signal
import sys
import textwrap

import pytest

from support.scratch import KERNELGRID, ONLY_XDIST, wait_until

PRELUDE = """
import ctypes, itertools, os, pathlib, signal, sys, time
import pytest
from kernelgrid.model.facts import notebook

def announce(text): notebook().announce(text)

def segfault(): ctypes.string_at(0)

def hang():
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    pathlib.Path("hanging").touch()
    ctypes.PyDLL(None).sleep(1000)

def is_first_try(name):
    is_first = not os.path.exists(name)
    pathlib.Path(name).touch()
    return is_first
"""


def write(project, tests, settings="workers = 1"):
    project.configure(f'pytest = ["tests"]\n{settings}')
    project.write("tests/test_a.py", PRELUDE + textwrap.dedent(tests))


def case_in(result):
    return result.get("message", "").partition("\nwhile running the case ")[2]


def outcomes(project):
    return {test: (one["status"], case_in(one)) for test, one in project.results().items()}


@pytest.mark.parametrize("workers", [1, 2])
def test_each_kind_of_death_names_its_own_case(project, workers):
    tests = """
        ENDS = {
            "hang": hang,
            "segfault": segfault,
            "abort": os.abort,
            "exit": lambda: os._exit(0),
            "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
        }
        @pytest.mark.parametrize("end", ENDS)
        def test(end):
            for width in range(130):
                announce(str({end: width}))
            ENDS[end]()
        """
    write(project, tests, f"workers = {workers}\ntimeout = 5")
    output = project.run("--jobs", "2", code=1)
    statuses = dict.fromkeys(["segfault", "abort", "exit", "kill"], "crashed") | {"hang": "timeout"}
    assert outcomes(project) == {
        f"test[{end}]": (status, str({end: 129})) for end, status in statuses.items()
    }
    for view in (output, project.xml(), project.read("reports/index.html")):
        assert "while running the case {'segfault': 129}" in view
    assert "'segfault': 129" in project.read("reports/matrix.md")


def test_a_case_that_is_over_is_not_blamed(project):
    tests = """
        def test_passes(): announce("of another test")
        def test_next(): segfault()
        def test_between_cases():
            announce("over")
            announce("")
            segfault()
        @pytest.fixture
        def bad_teardown():
            yield
            segfault()
        def test_teardown(bad_teardown):
            announce("raised")
            assert False
        """
    write(project, tests)
    project.run(code=1)
    assert outcomes(project) == {
        "test_passes": ("passed", ""),
        **dict.fromkeys(["test_next", "test_between_cases", "test_teardown"], ("crashed", "")),
    }


def test_each_attempt_has_its_own_case(project):
    tests = """
        def test_other_case():
            announce("first" if is_first_try("a") else "second")
            segfault()
        def test_no_case():
            if is_first_try("b"): announce("first")
            segfault()
        """
    write(project, tests, "workers = 1\nretries = 1")
    project.run(code=1)
    assert outcomes(project) == {
        "test_other_case": ("crashed", "second"),
        "test_no_case": ("crashed", ""),
    }
    assert [case_in(one["attempts"][0]) for one in project.results().values()] == ["first"] * 2


def test_a_rerun_in_the_same_process_starts_without_a_case(project, all_plugins):
    tests = """
        @pytest.fixture
        def fails_once():
            if is_first_try("a"):
                announce("first")
                raise RuntimeError
        @pytest.mark.flaky(reruns=1)
        def test(fails_once): segfault()
        """
    write(project, tests)
    project.run(code=1)
    assert outcomes(project) == {"test": ("crashed", "")}


def test_announcing_does_not_put_off_the_timeout(project):
    tests = """
        def test_endless():
            for number in range(600):
                announce(f"number {number}")
                time.sleep(0.05)
        def test_woken_by_the_signal():
            announce("hangs")
            ctypes.CDLL(None).sleep(1000)
            announce("innocent")
            hang()
        """
    write(project, tests, "workers = 1\ntimeout = 4")
    project.run(code=1)
    endless, woken = outcomes(project).values()
    assert (endless[0], endless[1].split()[0]) == ("timeout", "number")
    assert woken == ("timeout", "hangs")


def test_a_case_is_masked_and_clipped_and_outlasts_long_last_words(project):
    tests = r"""
        def test():
            announce(f"key {os.environ['MY_TOKEN']}\n\0" + "x" * 50_000 + " end")
            os.write(2, b"y" * 5_000)
            os._exit(1)
        """
    write(project, tests)
    project.run(code=1, MY_TOKEN="hunter2hunter2")
    case = case_in(project.results()["test"])
    assert case.startswith(r"key *** \x00xxx")
    assert case.endswith("xxx end")
    assert "\n" not in case


@pytest.mark.parametrize(
    ("workers", "number"), [(1, signal.SIGKILL), (2, signal.SIGKILL), (1, signal.SIGINT)]
)
def test_a_run_that_is_ended_names_the_case(project, workers, number):
    tests = """
        def test_stuck():
            announce("early")
            announce(f"key {os.environ['MY_TOKEN']}")
            hang()
        """
    write(project, tests, f"workers = {workers}")
    command = [*KERNELGRID, "run", "cpu", "--here", "--jobs", "2"]
    process = project.start(*command, MY_TOKEN="hunter2hunter2", **ONLY_XDIST)
    wait_until((project.root / "hanging").exists)
    assert "hunter2" not in project.read("reports/cpu/.journal/unit.jsonl")
    process.send_signal(number)
    process.communicate(timeout=60)
    wait_until(lambda: not project.processes())
    assert "while running the case key ***" in project.kernelgrid("report", code=1)
    assert outcomes(project) == {"test_stuck": ("missing", "key ***")}


def test_a_test_can_tell_whether_the_runner_is_there(project):
    tests = """
        def test():
            announce("a case")
            pathlib.Path("seen").write_text(str(notebook().has_runner))
        """
    write(project, tests)
    project.run()
    assert project.read("seen") == "True"
    project.call(sys.executable, "-m", "pytest", code=0, **ONLY_XDIST)
    assert project.read("seen") == "False"

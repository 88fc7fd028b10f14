"""`preload` changes how a process starts, and nothing that a test can see."""

import json

import pytest

TESTS = """
import json, os, random, numpy, pytest, torch

@pytest.mark.parametrize("number", range(2))
def test_report(number):
    seen = {
        "draws": [random.random(), numpy.random.rand(), torch.rand(1, dtype=torch.float64).item()],
        "same": [os.environ["MINE"], torch.get_num_threads(), str(torch.get_default_dtype())],
    }
    with open("seen", "a") as file: print(json.dumps(seen), file=file)
    os.environ["MINE"] = "spoilt"
    torch.set_num_threads(7)
    torch.set_default_dtype(torch.float16)
    torch.manual_seed(0), numpy.random.seed(0), random.seed(0)
    os.abort()
"""


@pytest.mark.parametrize("preload", ["[]", '["torch", "numpy.random"]'], ids=["plain", "preload"])
def test_variables_threads_and_random_state_are_per_process(project, preload):
    project.configure(env=f'preload = {preload}\nenv = {{ MINE = "fresh", OMP_NUM_THREADS = "1" }}')
    project.write("tests/test_a.py", TESTS)
    project.run(code=1)
    first, second = map(json.loads, project.read("seen").splitlines())
    assert first["same"] == second["same"] == ["fresh", 1, "torch.float32"]
    assert not set(first["draws"]) & set(second["draws"])


@pytest.fixture
def workers(project):
    """Runs a suite in two workers, and gives what each saw. Only a fork has `wave` imported."""
    project.write(
        "tests/test_a.py",
        """
        import json, os, random, signal, sys, numpy, pytest
        DRAWS = [random.random(), numpy.random.rand()]
        @pytest.mark.parametrize("number", range(4))
        def test_a(number, worker_id):
            same = [os.environ.get("PYTEST_VERSION"), sys.argv, signal.getsignal(signal.SIGCHLD)]
            seen = {"draws": DRAWS, "is_fork": "wave" in sys.modules, "same": same}
            with open(f"{worker_id}.json", "w") as file: json.dump(seen, file)
        """,
    )

    def run(preload='"wave", "numpy.random"', **variables):
        project.configure('pytest = ["tests"]\nworkers = 2', f"preload = [{preload}]")
        project.run("--jobs", "2", **variables)
        seen = [json.loads(project.read(f"gw{number}.json")) for number in range(2)]
        return {key: [one[key] for one in seen] for key in seen[0]}

    return run


def test_workers_are_forked_too(workers):
    fresh, forked = workers(preload=""), workers()
    assert (fresh["is_fork"], forked["is_fork"]) == ([False, False], [True, True])
    assert forked["same"] == fresh["same"]
    assert not set(forked["draws"][0]) & set(forked["draws"][1])


@pytest.mark.parametrize(
    "change",
    ["os.environ['MODE'] = 'simulator'", "os.umask(0o071)", "setrlimit(RLIMIT_NOFILE, (500, 500))"],
)
def test_workers_start_afresh_if_a_conftest_changes_what_they_inherit(project, workers, change):
    project.write("conftest.py", f"import os\nfrom resource import *\n{change}")
    assert workers()["is_fork"] == [False, False]


def test_workers_import_the_projects_own_code_themselves(project, workers):
    project.write("own.py")
    assert workers(preload='"wave", "own"')["is_fork"] == [False, False]


def test_workers_start_afresh_if_no_socket_fits_the_temporary_folder(project, workers):
    (deep := project.folder / ("long" * 30)).mkdir()
    assert workers(TMPDIR=str(deep))["is_fork"] == [False, False]


def test_a_suite_that_declines_workers_has_no_child_that_it_did_not_start(project):
    project.configure('pytest = ["tests", "-n", "0"]\nworkers = 2', 'preload = ["json"]')
    project.write(
        "tests/test_a.py",
        """
        import os, pytest
        def test():
            with pytest.raises(ChildProcessError): os.waitpid(-1, os.WNOHANG)
        """,
    )
    project.run("--jobs", "2")
    assert project.statuses() == {"test": "passed"}

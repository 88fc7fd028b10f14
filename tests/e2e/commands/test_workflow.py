"""The workflow that `init` writes, under act."""

import json
import re

import pytest

from kernelgrid.storage import history_folder, matrix_json
from support.act import WORKFLOW, GitHub, assert_all_succeed, assert_results
from support.records import column, result
from support.scratch import REPOSITORY

TESTS = """
import os, pathlib, signal, time, pytest

@pytest.mark.parametrize("number", range(6))
def test_a(number): pass

def test_b():
    if os.environ.get("FAULT") == "hang":
        time.sleep(600)
    if os.environ.get("FAULT") == "kill":  # as the kernel does when memory runs out
        os.kill(int(os.environ["KERNELGRID_RUN"].partition(":")[2]), signal.SIGKILL)
        time.sleep(600)

def test_c(record_property):
    cache = pathlib.Path(os.environ["TRITON_CACHE_DIR"])
    record_property("cache", "warm" if cache.exists() else "cold")
    cache.mkdir(parents=True, exist_ok=True)
    (cache / "kernel").touch()
"""
TIMED = "def test_timed(record_property): record_property('microseconds', {})\n"
ON_THE_DEFAULT_BRANCH = """
[suites.unit]
pytest = ["tests"]
[suites.kernels]
command = ["true"]
paths = ["csrc/**"]
[envs.cpu]
shards = 2
paths = ["csrc/**", "tests/**"]
[envs.nightly]
suites = ["unit"]
on = ["schedule"]
env = { FAULT = "" }
[envs.gpu]
hardware = { vendor = "cuda" }
"""
ON_PULL_REQUESTS = """
[suites.unit]
pytest = ["tests"]
[envs.cpu]
runs-on = ["a-label-of-ours"]
paths = ["tests/**"]
[envs.big]
runs-on = { group = "big-machines", labels = ["x64"] }
on = ["label:needs hardware"]
[envs.new]
extends = "big"
on = ["label:new"]
env = { FAULT = "hang" }
required = false
job-timeout = 1
"""
SHARDS = ("cpu@1-of-2", "cpu@2-of-2")
POOLS = {"KERNELGRID_POOLS": "all"}


@pytest.fixture
def project(project, wheel):
    project.write("tests/test_a.py", TESTS)
    project.write("ci/kernelgrid.txt", f"kernelgrid @ {wheel.as_uri()}")
    project.configure()
    project.kernelgrid("init")
    return project


def commit(project, name, text):
    project.write(name, text)
    project.commit()


def matrix(github):
    """Each environment's state; and its results, by the last part of each test's id."""
    data = json.loads((github.stored("matrix") / "matrix.json").read_text())
    results = {env: {} for env in data["envs"]}
    for tests in data["results"].values():
        for test, cells in tests.items():
            for env, cell in cells.items():
                results[env][test.rpartition("::")[2]] = cell
    return {env: keys["state"] for env, keys in data["envs"].items()}, results


def statuses(results):
    return [one["status"] for one in results.values()]


def baseline(github):
    columns = matrix_json.load(github.stored("baseline") / "baseline.json").columns
    return {name: [one.status for *_, one in columns[name].results()] for name in columns}


def history(github):
    """The commits of the kept runs, by environment."""
    kept = history_folder.load(github.store, [github.stored("history")])
    return {env: list(dict.fromkeys(run.commit for run in kept.runs(env))) for env in kept.envs}


def git(project, *words):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    return project.call("git", *identity, *words, code=0).strip()


def head(project):
    return git(project, "rev-parse", "--short=12", "HEAD")


def test_this_repository_runs_the_workflow_that_init_writes(project):
    assert project.read(WORKFLOW) == (REPOSITORY / WORKFLOW).read_text()


@pytest.mark.integration(essential=True)
def test_a_schedule_and_then_pushes_that_go_well_and_badly(project):
    commit(project, "ci/matrix.toml", ON_THE_DEFAULT_BRANCH)
    github = GitHub(project)
    jobs = github.run("schedule", variables={"KERNELGRID_PAGES": "true"})
    assert_all_succeed(jobs, "plan", *SHARDS, "nightly", "merge", "pages")
    states, results = matrix(github)
    assert states == {"cpu": "ran", "nightly": "ran", "gpu": "absent"}
    assert "6 passed" in jobs["merge"].summary
    all_passed = {"cpu": ["passed"] * 9, "nightly": ["passed"] * 8, "gpu": []}
    assert baseline(github) == all_passed
    first = head(project)
    assert history(github) == {"cpu": [first], "nightly": [first]}
    assert "nothing is compared" in jobs["merge"].summary

    # The run for the first of these pushes was dropped, and a fork offers artifacts of its own.
    commit(project, "tests/notes.txt", "words")
    commit(project, "README.md", "words")
    github.list_artifact("baseline", 99, fork=True)
    github.list_artifact("history", 99, fork=True)
    jobs = github.push(before="HEAD~1")
    assert_all_succeed(jobs, "plan", *SHARDS, "merge")
    states, results = matrix(github)
    assert states == {"cpu": "ran", "nightly": "not-selected", "gpu": "absent"}
    assert [test for test, one in results["cpu"].items() if one.get("not_selected")] == ["(suite)"]
    assert "last result: 8 passed" in jobs["merge"].summary
    assert baseline(github) == all_passed
    second = head(project)
    assert history(github) == {"cpu": [first, second], "nightly": [first]}
    assert f"Compared with the run of {first}." in jobs["merge"].summary
    assert not (github.stored("matrix") / "_history").exists()

    commit(project, "README.md", "other words")
    github.is_api_down = True
    jobs = github.push(before="HEAD~1")
    assert_all_succeed(jobs, "plan", "merge")
    assert jobs["merge"].summary.count("could not be fetched") == 2
    assert not github.stored("baseline").exists()
    assert not github.stored("history").exists()

    # One runner is lost, and a session is killed.
    github.is_api_down = False
    commit(project, "ci/matrix.toml", ON_THE_DEFAULT_BRANCH.replace('FAULT = ""', 'FAULT = "kill"'))
    jobs = github.run("schedule", only=[SHARDS[0], "nightly"])
    del jobs[SHARDS[0]]  # act gives it the failure of its neighbour, if that ends first
    assert_results(jobs, {"plan": "success", "nightly": "failure", "merge": "failure"})
    states, results = matrix(github)
    assert results["cpu"].pop("shard 2/2")["status"] == "missing"
    assert set(statuses(results["cpu"])) == {"passed"}
    assert states["nightly"] == "interrupted"
    assert statuses(results["nightly"]) == ["passed"] * 6 + ["missing"] * 2
    for said in ("shard 2/2", "Regressions", "passed -&gt; missing"):
        assert said in jobs["merge"].summary
    assert "::error title=Not every environment ran::nightly is required" in jobs["merge"].log
    assert baseline(github) == all_passed
    last = head(project)
    assert history(github) == {
        "cpu": [first, second, last],
        "nightly": [first, last],
    }


@pytest.mark.integration
def test_pull_requests_are_judged_against_their_base(project):
    project.write(".gitignore", "reports\n.nox\n__pycache__")
    project.write("tests/test_b.py", TIMED.format(10))
    project.write("tests/test_d.py", "def test_d(): pass")
    commit(project, "ci/matrix.toml", ON_PULL_REQUESTS)
    github = GitHub(project)
    project.run()
    github.keep_local_run(101)
    tested = head(project)
    commit(project, "README.md", "a commit without a run")
    base = head(project)
    # Since then the default branch has gained a test, and made a kernel quicker.
    commit(project, "tests/test_b.py", TIMED.format(5) + "def test_later(): pass")
    project.run()
    github.keep_local_run(102)
    later = head(project)

    git(project, "checkout", "-b", "request", tested)
    commit(project, "tests/test_a.py", TESTS.replace("test_b", "test_renamed"))
    git(project, "checkout", "--detach", base)
    git(project, "merge", "--no-ff", "--no-edit", "request")
    variables = POOLS | {"KERNELGRID_MAX_SLOWDOWN": "10%"}
    jobs = github.pull_request(tested, ["bug"], variables=variables, runners=["a-label-of-ours"])
    assert_all_succeed(jobs, "plan", "cpu", "merge")
    states, results = matrix(github)
    assert states == {"cpu": "ran", "big": "not-selected", "new": "not-selected"}
    assert results["cpu"]["test_c"]["properties"] == {"cache": "cold"}
    said = f"{base}, has no stored run. Compared with the run of {tested}"
    assert said in jobs["merge"].summary
    assert "passed -> removed" in jobs["merge"].log
    assert re.findall(r"(?m)^(?:other-)?run=(\d*)$", jobs["merge"].log) == ["101", ""]  # history
    assert not github.stored("baseline").exists()
    assert not github.stored("history").exists()

    # A fork gets neither a pool nor its own label, and the cache outlasts a runner.
    git(project, "checkout", "--detach", later)
    commit(project, "tests/test_b.py", TIMED.format(10) + "if False:\n    def test_later(): pass")
    commit(project, "tests/test_d.py", "import pytest\npytest.importorskip('no_such_sdk')")
    jobs = github.pull_request(later, ["needs hardware"], fork=True, variables=variables)
    assert_results(jobs, {"plan": "success", "cpu": "success", "merge": "failure"})
    states, results = matrix(github)
    assert states["big"] == "absent"
    assert results["cpu"]["test_c"]["properties"] == {"cache": "warm"}
    for said in (f"{later}, the base of this change", "Regressions (3)", "slower", "not collected"):
        assert said in jobs["merge"].summary
    assert not github.stored("history").exists()

    # The group has no runner.
    commit(project, "README.md", "words")
    jobs = github.pull_request("HEAD~1", ["needs hardware"], variables=POOLS)
    assert_results(jobs, {"plan": "success", "big": "not started", "merge": "failure"})
    assert re.findall(r"-P ([\w-]+)=", jobs["big"].log) == ["x64", "big-machines"]
    assert "big is required, but its state is absent" in jobs["merge"].summary


@pytest.mark.integration
def test_an_environment_that_is_not_required_meets_its_deadline_and_fails_nothing(project):
    commit(project, "ci/matrix.toml", ON_PULL_REQUESTS)
    commit(project, "README.md", "words")
    github = GitHub(project)
    labels = ["$(exit 1) --help", "Needs Hardware", "new"]
    jobs = github.pull_request("HEAD~1", labels, variables=POOLS, runners=["big-machines"])
    assert_all_succeed(jobs, "plan", "big", "new", "merge")
    assert matrix(github)[0] == {"cpu": "not-selected", "big": "ran", "new": "interrupted"}
    assert "interrupted by SIGTERM" in jobs["merge"].summary


def test_annotations_are_escaped_and_tests_cannot_issue_commands(project):
    tests = {f"f{'x' * n}": result("failed", f"cause {'x' * n}") for n in range(1, 30)}
    tests["tests/test_a.py::t,a[1]"] = result("crashed", "50% gone\n::warning::forged")
    project.store(column("gpu", tests))
    summary = project.write("summary", "x" * ((1 << 20) - 2000))
    variables = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)}
    output = project.kernelgrid("report", "results.xml", code=1, **variables)
    obeyed = re.sub(r"(?s)::stop-commands::(\w+)\n.*?\n?::\1::\n", "", output)
    commands = [line for line in obeyed.splitlines() if line.lstrip().startswith("::")]
    assert len(commands) == 10
    assert commands[0] == (
        "::error title=1 crashed%3A t%2Ca on gpu,file=tests/test_a.py"
        "::unit::tests/test_a.py::t,a[1]%0A50%25 gone%0A::warning::forged"
    )
    assert (1 << 20) - 1900 < summary.stat().st_size <= 1 << 20

"""The workflow that `init` writes, under act."""

import json
import re

import pytest

from kernelgrid.storage import matrix_json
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


def test_this_repository_runs_the_workflow_that_init_writes(project):
    assert project.read(WORKFLOW) == (REPOSITORY / WORKFLOW).read_text()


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

    # The run for the first of these pushes was dropped, and a fork offers a baseline of its own.
    commit(project, "tests/notes.txt", "words")
    commit(project, "README.md", "words")
    github.list_artifact("baseline", 99, fork=True)
    jobs = github.push(before="HEAD~1")
    assert_all_succeed(jobs, "plan", *SHARDS, "merge")
    states, results = matrix(github)
    assert states == {"cpu": "ran", "nightly": "not-selected", "gpu": "absent"}
    assert [test for test, one in results["cpu"].items() if one.get("not_selected")] == ["(suite)"]
    assert "last result: 8 passed" in jobs["merge"].summary
    assert baseline(github) == all_passed

    commit(project, "README.md", "other words")
    github.is_api_down = True
    jobs = github.push(before="HEAD~1")
    assert_all_succeed(jobs, "plan", "merge")
    assert "could not be fetched" in jobs["merge"].summary
    assert not github.stored("baseline").exists()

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


def test_pull_requests_with_and_without_a_label(project):
    commit(project, "ci/matrix.toml", ON_PULL_REQUESTS)
    commit(project, "tests/notes.txt", "words")
    github = GitHub(project)
    jobs = github.pull_request("HEAD~1", ["bug"], variables=POOLS, runners=["a-label-of-ours"])
    assert_all_succeed(jobs, "plan", "cpu", "merge")
    states, results = matrix(github)
    assert states == {"cpu": "ran", "big": "not-selected", "new": "not-selected"}
    assert results["cpu"]["test_c"]["properties"] == {"cache": "cold"}
    assert not github.stored("baseline").exists()

    # A fork gets neither a pool nor its own label, and the cache outlasts a runner.
    jobs = github.pull_request("HEAD~1", ["needs hardware"], fork=True, variables=POOLS)
    assert_all_succeed(jobs, "plan", "cpu", "merge")
    states, results = matrix(github)
    assert states["big"] == "absent"
    assert results["cpu"]["test_c"]["properties"] == {"cache": "warm"}

    # The group has no runner.
    commit(project, "README.md", "words")
    jobs = github.pull_request("HEAD~1", ["needs hardware"], variables=POOLS)
    assert_results(jobs, {"plan": "success", "big": "not started", "merge": "failure"})
    assert re.findall(r"-P ([\w-]+)=", jobs["big"].log) == ["x64", "big-machines"]
    assert "big is required, but its state is absent" in jobs["merge"].summary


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

"""The workflow's own commands, on runners that are folders."""

import json
import re

import pytest

from kernelgrid.storage import matrix_json
from support.actions import GitHub
from support.records import column, result
from support.scratch import REPOSITORY

TESTS = """
import os, signal, time, pytest

@pytest.mark.parametrize("number", range(6))
def test_a(number): pass

def test_b():
    fault = os.environ.get("FAULT") == os.environ["NAME"]
    if fault and os.environ["NAME"] == "slow":
        time.sleep(600)
    if fault:  # as the kernel does when memory runs out
        os.kill(int(os.environ["KERNELGRID_RUN"].partition(":")[2]), signal.SIGKILL)
        time.sleep(600)

def test_c(): pass
"""
ENVS = """
[envs.doomed]
env = { NAME = "doomed" }
[envs.gpu]
hardware = { vendor = "cuda" }
"""


@pytest.fixture
def project(project, wheel):
    project.write("tests/test_a.py", TESTS)
    project.write("ci/kernelgrid.txt", f"kernelgrid @ {wheel.as_uri()}")
    project.configure(env='env = { NAME = "cpu" }\nshards = 2', more=ENVS)
    project.kernelgrid("init")
    return project


def matrix(github):
    data = json.loads((github.stored("matrix") / "matrix.json").read_text())
    statuses = {env: {} for env in data["envs"]}
    for tests in data["results"].values():
        for test, cells in tests.items():
            for env, cell in cells.items():
                statuses[env][test.rpartition("::")[2]] = cell["status"]
    return data["envs"], statuses


def test_this_repository_runs_the_workflow_that_init_writes(project):
    name = ".github/workflows/matrix.yml"
    assert project.read(name) == (REPOSITORY / name).read_text()


def test_a_green_run_and_then_one_runner_lost_and_one_killed(project):
    project.commit()
    github = GitHub(project)
    jobs = github.run(variables={"KERNELGRID_PAGES": "true"})
    assert list(jobs) == [
        "plan",
        "cpu@1-of-2",
        "cpu@2-of-2",
        "doomed",
        "merge",
        "pages",
    ]
    assert [job.log for job in jobs.values() if job.failed] == []
    envs, statuses = matrix(github)
    assert statuses["cpu"] == statuses["doomed"]
    assert list(statuses["cpu"].values()) == ["passed"] * 8
    assert envs["gpu"]["state"] == "absent"
    assert "6 passed" in jobs["merge"].summary

    github.list_artifact("baseline", 99, fork=True)
    jobs = github.run(
        variables={"KERNELGRID_POOLS": "cuda"},
        lost=["cpu@2-of-2", "gpu"],
        environ={"FAULT": "doomed"},
    )
    assert [name for name, job in jobs.items() if not job.failed] == ["plan", "cpu@1-of-2"]
    assert jobs["gpu"].runs_on == "['self-hosted', 'cuda']"
    envs, statuses = matrix(github)
    assert statuses["cpu"].pop("shard 2/2") == "missing"
    assert set(statuses["cpu"].values()) == {"passed"}
    assert envs["doomed"]["state"] == "interrupted"
    assert list(statuses["doomed"].values()) == ["passed"] * 6 + ["missing"] * 2
    for said in ("gpu is required", "shard 2/2", "Regressions", "passed -&gt; missing"):
        assert said in jobs["merge"].summary
    baseline = matrix_json.load(github.stored("baseline") / "baseline.json")
    assert [baseline.totals[env].passes for env in ("cpu", "doomed")] == [8, 8]
    assert "::error title=Not every environment ran::doomed is required" in jobs["merge"].log


def test_the_deadline_leaves_time_to_upload(project):
    project.configure(env='env = { NAME = "slow" }')
    project.commit()
    github = GitHub(project)
    jobs = github.run(environ={"FAULT": "slow", "DEADLINE": "20s"}, only=["plan", "run"])
    assert jobs["cpu"].failed
    assert (
        "interrupted by SIGTERM"
        in (github.stored("results-cpu") / "cpu/_environment.xml").read_text()
    )


def test_a_fork_never_reaches_a_self_hosted_runner(project):
    project.configure(env='runs-on = ["a-label-of-ours"]', more=ENVS)
    project.commit()
    options = {"variables": {"KERNELGRID_POOLS": "all"}, "lost": ["cpu", "doomed"]}
    jobs = GitHub(project).run(fork=True, only=["plan", "run"], **options)
    assert {name: job.runs_on for name, job in jobs.items()} == dict.fromkeys(
        ["plan", "cpu", "doomed"], "ubuntu-latest"
    )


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

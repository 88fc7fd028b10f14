"""`on`, `paths` and `required`, through `plan`, `run` and `report`."""

import json
import re
import shutil

import junitparser
import pytest

from kernelgrid.running import provenance
from support.records import column

KERNELS = """
[suites.kernels]
command = ["sh", "csrc/check.sh"]
paths = ["csrc/**"]
[envs.gpu]
suites = ["kernels"]
"""


@pytest.fixture
def kernels(project):
    project.configure(suite='command = ["true"]', more=KERNELS)
    project.write("csrc/check.sh", "true")
    project.commit()
    return project


def plan(project, *options):
    return json.loads(project.kernelgrid("plan", *options))


def test_what_counts_as_a_change(kernels):
    def left_out(base="HEAD"):
        return list(plan(kernels, "--changed", base).get("not-selected", ()))

    kernels.write("README.md", "words")
    assert plan(kernels, "--changed", "HEAD")["include"][0]["not-selected"] == "kernels"
    assert left_out() == ["gpu"]
    new = kernels.write("csrc/naïve name.cu")
    assert left_out() == []
    kernels.commit()
    kernels.call("git", "branch", "ahead", code=0)
    kernels.call("git", "mv", new, "moved.cu", code=0)
    assert left_out() == []
    kernels.call("git", "reset", "--hard", "HEAD~1", code=0)
    assert left_out("ahead") == ["gpu"]  # what only the base has changed is not this change
    kernels.write("ci/matrix.toml", kernels.read("ci/matrix.toml") + "\n# edited")
    assert left_out() == []

    assert "no commit '--all'" in kernels.kernelgrid("plan", "--changed=--all", code=2)
    assert "Did you mean 'push'?" in kernels.kernelgrid("plan", "--event", "pushed", code=2)
    shutil.rmtree(kernels.root / ".git")
    assert "needs a git checkout" in kernels.run("--changed", "HEAD", code=2)


def test_a_submodule_counts_although_git_is_told_to_ignore_it(kernels):
    kernels.write("csrc/library/kernel.cu", "1")
    kernels.commit("csrc/library")
    kernels.write(".gitmodules", '[submodule "library"]\npath = csrc/library\nignore = all')
    kernels.call("git", "add", "--force", "csrc/library", code=0)
    kernels.commit()
    kernels.write("csrc/library/build.log")
    assert list(plan(kernels, "--changed", "HEAD")["not-selected"]) == ["gpu"]
    assert provenance.source(kernels.root)[1] == ""

    kernels.write("csrc/library/kernel.cu", "22")
    assert "not-selected" not in plan(kernels, "--changed", "HEAD")
    assert provenance.source(kernels.root)[0].endswith("-dirty")

    kernels.commit("csrc/library")
    kernels.call("git", "add", "--force", "csrc/library", code=0)
    kernels.write("README.md")
    kernels.commit()
    assert "not-selected" not in plan(kernels, "--changed", "HEAD~1")


def test_what_a_run_leaves_out_shows_its_last_result_in_every_view(kernels):
    kernels.run()
    kernels.run(env="gpu")
    kernels.write("README.md", "words")
    kernels.commit()
    kernels.run("--changed", "HEAD~1")
    printed = " ".join(kernels.run("--changed", "HEAD~1", env="gpu").split())
    assert kernels.column("gpu")["state"] == "not-selected"
    assert kernels.column("cpu")["state"] == "ran"
    marks = [
        [one.get("not_selected", False) for one in kernels.results(suite, env).values()]
        for suite, env in [("unit", "cpu"), ("kernels", "cpu"), ("kernels", "gpu")]
    ]
    assert marks == [[False], [True], [True]]

    for view in (printed, kernels.read("reports/matrix.md"), kernels.read("reports/index.html")):
        assert "kernels is not selected" in view
        assert "not selected (last: passed)" in view
        assert len(re.findall(r"last result: 1 passed, \d+ min ago", view)) == 2
    for env in ("cpu", "gpu"):
        badge = kernels.read(f"reports/badges/{env}.svg")
        assert "not selected (last: 1 passed, 20" in badge
        assert 'fill="#6e7781"' in badge
    merged = junitparser.JUnitXml.fromfile(str(kernels.root / "reports/junit.xml"))
    assert [suite.name for suite in merged if any(case.is_passed for case in suite)] == ["cpu.unit"]

    before = kernels.matrix
    shutil.move(kernels.root / "reports/junit.xml", kernels.folder / "merged.xml")
    kernels.kernelgrid("report", str(kernels.folder / "merged.xml"))
    assert kernels.matrix == before

    kernels.write("csrc/check.sh", "false")
    kernels.run("--changed", "HEAD", env="gpu", code=1)


def report(project, *columns, options=(), code=0):
    """As the workflow's last job does, on the results of jobs that ran."""
    shutil.rmtree(project.root / "reports", ignore_errors=True)
    for one in columns:
        project.store(one, name=f"reports/{one.name}/unit.xml")
    project.write("plan.json", project.kernelgrid("plan", *options))
    baseline = project.root / "out/baseline.json"
    given = ["--baseline", str(baseline)] if baseline.exists() else []
    return project.kernelgrid("report", "--plan", "plan.json", "--out", "out", *given, code=code)


def test_the_baseline_keeps_what_was_not_selected(project):
    project.configure(env='on = ["push", "schedule"]', more='[envs.gpu]\non = "schedule"')
    cpu = column("cpu", {"a": "passed"}, id="new")
    gpu = column("gpu", {"a": "passed", "b": "failed"}, evidence="device")
    report(project, cpu, gpu, code=1)
    for event, columns in (("push", [cpu]), ("pull_request", [])):
        printed = " ".join(report(project, *columns, options=["--event", event]).split())
        assert "it runs only on schedule" in printed
        assert "last result: 1 failed, 1 passed, " in printed
        assert "days ago (2026-01-01 00:00 UTC)" in printed
        assert "Regressions" not in printed
    broken = column("gpu", {"a": "failed", "b": "failed"}, evidence="device")
    assert "Regressions (1)" in report(project, cpu, broken, code=1)


def test_an_environment_that_is_not_required_is_shown_and_fails_only_its_run(project):
    project.configure(suite='command = ["false"]', more="[envs.new]\nrequired = false")
    cpu = column("cpu", {"a": "passed"})
    report(project, cpu, column("new", {"a": "passed"}))
    printed = report(project, cpu, column("new", {"a": "failed"}))
    assert "new: 1 failed (not required)" in printed
    assert "Regressions (1)" in printed
    project.kernelgrid("report", "--require", "new", code=1)
    assert "new was planned but is not required" in report(project, cpu)
    report(project, cpu, column("new", {}, state="interrupted"))
    report(project, column("cpu", {"a": "failed"}), column("new", {"a": "passed"}), code=1)
    project.run(env="new", code=1)

"""What release 1 stored still opens, whole."""

import json
import shutil
from xml.etree import ElementTree

import pytest

from support.act import GitHub, assert_all_succeed
from support.scratch import RELEASED, released_matrix

MATRIX = released_matrix()


def unpack(project, folder, to="."):
    shutil.copytree(RELEASED / folder, project.root / to, dirs_exist_ok=True)
    for path in list(project.root.rglob("*.py.in")):
        path.replace(path.with_suffix(""))


@pytest.fixture
def stored(project):
    unpack(project, "project")
    unpack(project, "reports", "reports")
    return project


def assert_holds(new, old):
    """Later releases may add keys, but every old value must be there."""
    if not isinstance(old, dict):
        assert new == old
        return
    for key, value in old.items():
        assert_holds(new[key], value)


def texts(path):
    """Every traceback and every output in an XML file."""
    return {element.text for element in ElementTree.parse(path).iter() if not len(element)}


@pytest.mark.parametrize("sources", [[], ["reports/junit.xml"]], ids=["suites", "merged"])
def test_the_xml_gives_the_matrix_that_it_gave_then(stored, sources):
    stored.kernelgrid("report", *sources, code=1)
    assert_holds(stored.matrix, MATRIX)
    assert texts(RELEASED / "reports/junit.xml") <= texts(stored.root / "reports/junit.xml")


def test_the_views_that_it_wrote_are_replaced_in_place(stored):
    (stored.root / "reports/baseline.json").unlink()
    before = {path.name for path in stored.root.glob("reports/*")}
    stored.kernelgrid("report", "reports/sdk-1.0")
    assert {path.name for path in stored.root.glob("reports/*")} == {*before, "_history"}
    for name in ("index.html", "junit.xml", "matrix.json", "matrix.md"):
        assert "sdk-2.0" not in stored.read(f"reports/{name}")


def test_a_shard_that_is_lost_from_its_set_shows(stored):
    (stored.root / "reports/split/unit@1-of-2.xml").unlink()
    stored.kernelgrid("report", "reports/split", code=1)
    assert stored.statuses("(shards)", "split") == {"shard 1/2": "missing"}


@pytest.mark.parametrize("name", ["matrix.json", "baseline.json"])
def test_its_json_is_a_baseline(stored, name):
    baseline = str(RELEASED / "reports" / name)
    stored.kernelgrid("report", code=1)
    assert stored.kernelgrid("diff", baseline, "reports/matrix.json") == "No change.\n"
    shutil.rmtree(stored.root / "reports/sdk-1.0")
    assert "Regressions (5)" in stored.kernelgrid("report", "--baseline", baseline, code=1)


def test_its_plan_names_what_is_required(stored):
    plan = RELEASED / "plan.json"
    assert "killed is required" in stored.kernelgrid("report", "--plan", str(plan), code=1)
    assert_holds(
        dict(enumerate(json.loads(stored.kernelgrid("plan", "--pools", "none"))["include"])),
        dict(enumerate(json.loads(plan.read_text())["include"])),
    )


def test_the_journal_of_a_killed_run_gives_its_results(stored):
    unpack(stored, "killed", "reports/killed")
    stored.kernelgrid("report", code=1)
    assert stored.column("killed")["state"] == "interrupted"
    assert stored.column("killed")["versions"]["pytest"] == "9.2.0"
    assert stored.statuses(env="killed") == {
        "test_add[float32]": "passed",
        "test_add[bfloat16]": "passed",
        "test_known": "xfailed",
        "test_skipped": "skipped",
        "test_flaky": "missing",
        "test_crash": "missing",
    }
    assert stored.results(env="killed")["test_add[float32]"]["microseconds"] == 12.5
    assert "adding <&> café\n" in texts(stored.root / "reports/killed/unit.xml")


def test_its_configuration_gives_the_same_verdicts(stored):
    before = {
        test.rpartition("::")[2]: cells["sdk-1.0"]["status"]
        for test, cells in MATRIX["results"]["unit"].items()
    }
    shutil.rmtree(stored.root / "reports")
    stored.run(env="sdk-1.0")
    assert stored.statuses(env="sdk-1.0") == before


@pytest.mark.integration
def test_the_workflow_that_its_init_wrote_runs(project, wheel):
    unpack(project, "init")
    project.write("ci/kernelgrid.txt", f"kernelgrid @ {wheel.as_uri()}")
    project.commit()
    jobs = GitHub(project).push()
    assert_all_succeed(jobs, "plan", "cpu", "merge")
    assert "2 passed" in jobs["merge"].summary

"""matrix.json and its published schema."""

import json
from dataclasses import replace

import jsonschema
import pytest
from hypothesis import given, settings

from kernelgrid.matrix.matrix import Matrix
from kernelgrid.matrix.merge import merge
from kernelgrid.model.facts import NAMED_SCALES
from kernelgrid.model.locations import Location
from kernelgrid.model.words import Proof, Status
from kernelgrid.storage import matrix_json
from support.records import column, matrix, passed, record, result
from support.scratch import RELEASED, REPOSITORY, released_matrix
from support.strategies import histories

SCHEMA = json.loads((REPOSITORY / "docs/matrix.schema.json").read_text())


def test_the_published_schema_describes_what_is_written():
    assert matrix_json.schema() == SCHEMA
    properties = dict.fromkeys(NAMED_SCALES, 1.5) | {
        "backend": "b",
        "weak": "all zeros",
        "error_map": 0,
        "device": "cpu",
    }
    tries = (result("failed"),) * 2
    everything = result(
        "xpassed", properties=properties, attempts=tries, listed_status=Status.FLAKY
    )
    same = {"command": "nox --", "evidence": "device", "setup": "one"}
    described = dict.fromkeys(["reason", "commit", "vendor", "chip", "driver"], "x")
    seen = replace(everything.facts, proof=Proof.LAUNCH, kernels=("add",))
    seen = replace(seen, location=Location("a.py", 3), op="add")
    everything = replace(everything, facts=seen, is_quarantined=True)
    records = [
        record("gpu", {"a": "passed"}, id="first", started="1", setup="another"),
        record("gpu", {"a": everything}, id="second", started="2", commit="old", **same),
        record("gpu", {"b": passed(budget_used="inf")}, started="3", **same, **described),
        record("gpu", {}, id="last", started="4", not_selected=("unit",), **same, **described),
    ]
    written = json.loads(matrix_json.dumps(Matrix(merge(records))))
    jsonschema.validate(written, SCHEMA)
    assert set(written["envs"]["gpu"]) == set(SCHEMA["$defs"]["Environment"]["properties"])
    assert set(written["results"]["unit"]["a"]["gpu"]) == set(
        SCHEMA["$defs"]["Outcome"]["properties"]
    )
    assert "budget_used" not in written["results"]["unit"]["b"]["gpu"]


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(histories())
def test_what_is_loaded_is_saved_the_same(tmp_path_factory, records):
    path = tmp_path_factory.getbasetemp() / "matrix.json"
    path.write_text(matrix_json.dumps(Matrix(merge(records))))
    assert json.loads(matrix_json.dumps(matrix_json.load(path))) == json.loads(path.read_text())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_of_the_first_release_loses_nothing_on_its_way_through(tmp_path, encoding):
    (tmp_path / "matrix.json").write_text((RELEASED / "reports/matrix.json").read_text(), encoding)
    old = released_matrix()
    new = json.loads(matrix_json.dumps(matrix_json.load(tmp_path)))
    for env, keys in old["envs"].items():
        assert keys.items() <= new["envs"][env].items()
    for suite, tests in old["results"].items():
        for test, outcomes in tests.items():
            for env, outcome in outcomes.items():
                assert outcome.items() <= new["results"][suite][test][env].items()


def test_keys_of_a_later_release_are_passed_over(tmp_path):
    file = json.loads(matrix_json.dumps(Matrix(merge([record("gpu", {"a": passed(x=1)})]))))
    outcome = file["results"]["unit"]["a"]["gpu"]
    for table in (file, file["envs"]["gpu"]["runs"][0], outcome, outcome["figures"][0]):
        table["new"] = 1
    (tmp_path / "matrix.json").write_text(json.dumps(file))
    assert matrix_json.load(tmp_path).columns["gpu"].result("unit", "a").status == "passed"


def test_weakness_has_its_key_unless_the_property_is_the_tests_own(tmp_path):
    tests = {"ours": passed(weak="all zeros, 5% scale error"), "theirs": passed(weak="scaling")}
    text = matrix_json.dumps(matrix(column("cpu", tests)))
    ours, theirs = (one["cpu"] for one in json.loads(text)["results"]["unit"].values())
    assert (ours["weak"], ours.get("properties")) == (["all zeros", "5% scale error"], None)
    assert (theirs.get("weak"), theirs["properties"]) == (None, {"weak": "scaling"})
    (tmp_path / "matrix.json").write_text(text)
    assert matrix_json.dumps(matrix_json.load(tmp_path)) == text


@pytest.mark.parametrize("seconds", ["1e300", "-1e300"])
def test_a_time_that_no_test_can_take_is_dropped(tmp_path, seconds):
    text = matrix_json.dumps(matrix(column("cpu", {"a": "passed"})))
    (tmp_path / "matrix.json").write_text(text.replace('"seconds": 0.0', '"seconds": 2.5'))
    assert matrix_json.load(tmp_path).columns["cpu"].result("unit", "a").seconds == 2.5
    (tmp_path / "matrix.json").write_text(text.replace('"seconds": 0.0', f'"seconds": {seconds}'))
    assert matrix_json.load(tmp_path).columns["cpu"].result("unit", "a").seconds == 0

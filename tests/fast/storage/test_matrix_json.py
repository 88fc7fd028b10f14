"""matrix.json and its published schema."""

import json

import jsonschema

from kernelgrid.matrix.matrix import Matrix
from kernelgrid.matrix.report import Report
from kernelgrid.model.results import Result
from kernelgrid.storage import matrix_data as data
from kernelgrid.storage import matrix_json as matrix_file
from support.scratch import REPOSITORY, column


def report(*columns):
    return Report(Matrix({one.name: one for one in columns}))


def test_the_published_schema_describes_what_is_written():
    schema = json.loads((REPOSITORY / "docs/matrix.schema.json").read_text())
    assert schema == matrix_file.schema()
    figures = dict.fromkeys(data.FIGURES, "1.5") | {
        "backend": "b",
        "error_map": "0",
        "device": "cpu",
    }
    tests = {
        "a": Result("failed", properties=figures),
        "b": Result("passed", properties={"budget_used": "inf"}),
    }
    one = column("gpu", tests, command="nox --", evidence="device")
    vars(one).update(dict.fromkeys(data.DESCRIPTIONS, "x"))
    written = json.loads("".join(data.render(report(one).matrix)))
    jsonschema.validate(written, schema)
    assert set(written["envs"]["gpu"]) == set(schema["$defs"]["Environment"]["properties"])
    assert set(written["results"]["unit"]["a"]["gpu"]) == set(
        schema["$defs"]["Outcome"]["properties"]
    )
    assert "budget_used" not in written["results"]["unit"]["b"]["gpu"]

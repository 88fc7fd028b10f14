"""The terminal, Markdown, badges and JSON, and the causes that they share."""

import json
from xml.etree import ElementTree

import jsonschema
import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

from kernelgrid.matrix.matrix import Matrix
from kernelgrid.matrix.report import Report
from kernelgrid.model.results import Result
from kernelgrid.storage import matrix_data as data
from kernelgrid.storage import matrix_json as matrix_file
from kernelgrid.views import markdown
from scratch import REPOSITORY, column

HOSTILE = "<img src=x> [a](b) ![c](d) *e* `f` | @someone https://example.invalid \x1b[2J"


def report(*columns):
    return Report(Matrix({one.name: one for one in columns}))


def test_failures_are_grouped_by_cause_with_their_common_factor():
    tests = {}
    for size in (1, 2, 3):
        tests[f"add[{size}-float32]"] = tests[f"mul[{size}-float32]"] = "passed"
        tests[f"add[{size}-bfloat16]"] = Result("failed", f"assert 0.{size} < 0.05")
    tests["mul[2-bfloat16]"] = Result("failed", "assert 0.7 < 0.05")
    tests |= {name: Result("failed", f"fault at 0x{id(name):x}") for name in ("one", "two")}
    causes = [(len(cause.findings), cause.where) for cause in report(column("gpu", tests)).causes]
    assert causes == [
        (3, "add on gpu; only bfloat16"),
        (2, "one, two on gpu"),
        (1, "mul on gpu; only bfloat16"),
    ]


def test_no_factor_is_named_where_nothing_passes():
    tests = {f"add[{size}-float32]": "failed" for size in range(4)}
    assert [cause.factor for cause in report(column("gpu", tests)).causes] == [""]


@pytest.mark.parametrize("count", [1, 4, 25, 70])
def test_the_terminal_fits_80_columns(project, count):
    tests = {
        "test_block_sparse_attention_backward_with_a_long_name[a]": "unsupported",
        "test_幅の広い名前の関数がここにあります": Result("xfailed", "a reason " * 20),
        "test_wrong": Result("failed", "a message " * 20),
        "test_right": "passed",
    }
    names = [f"some-vendor-sdk-1.{number}" for number in range(count)]
    project.store(*(column(name, tests, evidence="simulator") for name in names))
    output = project.kernelgrid("report", "results.xml", code=1, COLUMNS="80")
    assert max(cell_len(line) for line in output.splitlines()[:-1]) <= 80
    assert all(f"{name}: 1 failed, 1 passed" in output for name in names)
    if count == 25:
        assert [line.split()[1:] for line in output.splitlines() if "test_right" in line] == [
            ["+"] * 25
        ]
        assert output.count("simulator") == 25


def test_each_of_many_failures_has_its_command(project):
    tests = {f"t[{number}]": Result("failed", "one cause") for number in range(40)}
    project.store(column("cpu", tests, command="nox -s cpu --"))
    output = project.kernelgrid("report", "results.xml", code=1)
    assert output.count("one cause") == 1
    assert all(f"nox -s cpu -- --kg-test 'unit::{test}'" in output for test in tests)


def test_mixed_commits_are_warned_of():
    columns = [column(name, {"t": "passed"}, commit="aaa") for name in ("a", "b")]
    assert report(*columns).matrix.warnings == []
    columns[1].commit = "bbb"
    assert "different commits (aaa: a; bbb: b)" in markdown.render(report(*columns))


def test_markdown_shows_text_as_text():
    one = column(HOSTILE, {HOSTILE: Result("failed", HOSTILE)}, reason=HOSTILE, command="nox --")
    page = MarkdownIt().enable("table").render(markdown.render(report(one)))
    tree = ElementTree.fromstring(f"<div>{page.replace('<br>', '').replace(chr(27), '')}</div>")
    assert not {"a", "img", "code"} & {element.tag for element in tree.iter()}
    assert [len(row) for row in tree.iter("tr")] == [2, 2, 2]
    assert "@someone" not in page


def test_markdown_keeps_to_its_limit_with_the_bad_first():
    tests = {f"good_{number}": "passed" for number in range(3000)}
    tests |= {f"bad_{number}": Result("failed", f"assert {'é' * 300}") for number in range(3000)}
    page = markdown.render(report(*(column(f"e{n}", tests) for n in range(5))), limit=50_000)
    assert 10_000 < len(page.encode()) <= 50_000
    assert page.startswith("**Failures**")
    assert "good_" not in page
    assert "3000 passed" in page


def test_only_a_pass_on_the_device_looks_like_one(project):
    on_cpu = Result("passed", properties={"device": "cpu"})
    project.store(
        column("real", {"t": "passed"}, evidence="device"),
        column("half", {"u": "passed", "v": on_cpu}, evidence="device"),
        column("sim", {"t": "passed"}, evidence="simulator"),
        column("idle", {"t": "skipped"}, evidence="device"),
        column("../<bad>", {"t": "passed", "w": "crashed"}, evidence="device"),
    )
    project.write("reports/badges/theirs.svg", "<svg/>")
    project.kernelgrid("report", "results.xml", code=1)
    badges = {p.stem: ElementTree.parse(p) for p in project.root.glob("reports/badges/*.svg")}
    assert {tree.findtext("{*}title") for tree in badges.values()} == {
        None,
        "real: 1 passed · device",
        "half: 2 passed · device + host",
        "sim: 1 passed · simulator",
        "idle: nothing passed",
        "../<bad>: 1 bad, 1 passed · device",
    }
    assert [
        name for name, tree in badges.items() if tree.find(".//*[@fill='#1a7f37']") is not None
    ] == ["real"]
    rows = {
        line.split()[2]: line
        for line in project.read("reports/matrix.md").splitlines()
        if "**unit**" in line
    }
    assert (rows["t"].count("✅"), rows["v"].count("✅")) == (2, 0)

    project.store(column("real", {"t": "passed"}))
    project.kernelgrid("report", "results.xml")
    assert sorted(p.stem for p in project.root.glob("reports/badges/*")) == ["real", "theirs"]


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

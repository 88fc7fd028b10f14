"""The matrix in the terminal, and its badges."""

from xml.etree import ElementTree

import pytest
from rich.cells import cell_len

from support.records import column, result


@pytest.mark.parametrize("count", [1, 4, 25, 70])
def test_the_terminal_fits_80_columns(project, count):
    tests = {
        "test_block_sparse_attention_backward_with_a_long_name[a]": "unsupported",
        "test_幅の広い名前の関数がここにあります": result("xfailed", "a reason " * 20),
        "test_wrong": result("failed", "a message " * 20),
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


def test_many_failures_of_one_cause_have_one_command(project):
    tests = {f"t[{number}]": result("failed", "one cause") for number in range(40)}
    project.store(column("cpu", tests, command="nox -s cpu --"))
    output = project.kernelgrid("report", "results.xml", code=1)
    assert output.count("one cause") == 1
    assert output.count("rerun:") == 1
    assert "rerun: nox -s cpu -- --kg-test unit::t\n    (this runs all 40)" in output


def test_only_a_pass_on_the_device_looks_like_one(project):
    on_cpu = result("passed", properties={"device": "cpu"})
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
        "real: 1 passed on the device",
        "half: 1 passed on the device, 1 on the host",
        "sim: 1 passed · simulator",
        "idle: nothing passed",
        "../<bad>: 1 bad, 1 passed on the device",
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

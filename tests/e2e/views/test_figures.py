"""A user's own figures reach every view."""

import shutil

import pytest


@pytest.fixture(autouse=True)
def configured(project):
    project.configure()


def test_a_recorded_figure_is_shown_and_travels_in_the_xml(project):
    project.write(
        "tests/test_a.py",
        """
        import kernelgrid
        def test_timed(): kernelgrid.record_figure("latency", 3.5, unit="ms", better="lower")
        def test_plain(): pass
        """,
    )
    expected = [{"name": "latency", "value": 3.5, "unit": "ms", "better": "lower"}]
    assert "latency" in project.run()
    assert "latency" in project.read("reports/matrix.md")
    assert project.results()["test_timed"]["figures"] == expected
    assert not project.results()["test_plain"].get("figures")

    shutil.move(project.root / "reports/junit.xml", project.root / "merged.xml")
    for folder in ("reports", ".nox", "ci"):
        shutil.rmtree(project.root / folder, ignore_errors=True)
    project.kernelgrid("report", "merged.xml")
    assert project.results()["test_timed"]["figures"] == expected


def test_a_numeric_property_is_a_figure(project):
    project.write(
        "tests/test_a.py",
        """
        def test_a(record_property):
            record_property("occupancy", 0.75)
            record_property("warps", 4)
            record_property("layout", "blocked")
        """,
    )
    project.run()
    figures = project.results()["test_a"]["figures"]
    assert {each["name"]: each["value"] for each in figures} == {"occupancy": 0.75, "warps": 4}


def test_a_figure_that_doubles_is_a_marked_change(project):
    project.write(
        "tests/test_a.py",
        """
        import os, kernelgrid
        factor = int(os.environ["FACTOR"])
        def test_timed():
            kernelgrid.record_figure("latency", 3.5 * factor, unit="ms", better="lower")
        def test_counted(record_property): record_property("warps", 4 * factor)
        def test_steady(): kernelgrid.record_figure("memory", 64, unit="MB", better="lower")
        """,
    )
    project.run(FACTOR="1")
    shutil.copy(project.root / "reports/matrix.json", project.root / "old.json")
    project.run(FACTOR="2")
    output = project.kernelgrid("diff", "old.json", "reports/matrix.json")
    changes = output.partition("Marked changes")[2]
    for said in ("test_timed", "latency", "test_counted", "warps"):
        assert said in changes, output
    assert "test_steady" not in output

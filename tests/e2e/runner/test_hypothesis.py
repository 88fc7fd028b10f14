"""Hypothesis and its pytest plugin disturb neither the runner nor the checkout."""

import pytest

pytestmark = pytest.mark.usefixtures("all_plugins")

TESTS = """
    import os
    from hypothesis import given, settings, strategies as st
    from kernelgrid.model.facts import notebook

    def test_plugin(pytestconfig): assert pytestconfig.pluginmanager.has_plugin("hypothesispytest")

    @settings(deadline=None)
    @given(st.integers())
    def test_right(width): pass

    @settings(deadline=None)
    @given(st.integers(1, 5000))
    def test_wrong(width): assert width <= 128

    @given(st.just(129))
    def test_crash(width):
        notebook().announce(f"width {width}")
        os._exit(1)
"""


@pytest.mark.parametrize(("workers", "preload"), [(1, []), (2, ["hypothesis"])])
def test_verdicts_stand_and_the_checkout_stays_clean(project, workers, preload):
    project.configure(f'pytest = ["tests"]\nworkers = {workers}', f"preload = {preload}")
    project.write("tests/test_a.py", TESTS)
    project.commit()
    for _ in range(2):  # the second run finds what the first has left
        project.run("--jobs", "2", code=1)
    assert (project.root / ".hypothesis").is_dir()
    assert "dirty" not in project.column()["commit"]
    assert project.statuses() == {
        **dict.fromkeys(["test_plugin", "test_right"], "passed"),
        "test_wrong": "failed",
        "test_crash": "crashed",
    }
    assert "assert 129 <= 128" in project.results()["test_wrong"]["message"]
    assert project.results()["test_crash"]["message"].endswith("the case width 129")


def test_examples_that_git_tracks_are_no_edits(project):
    project.configure('command = ["true"]')
    examples = [project.write(f"{at}/.hypothesis/examples/a", "1") for at in (".", "tests")]
    project.commit()
    for example in examples:
        example.unlink()  # as Hypothesis does once an example passes
    project.run()
    assert "dirty" not in project.column()["commit"]
    project.write("noxfile.py")
    project.run()
    assert "dirty" in project.column()["commit"]

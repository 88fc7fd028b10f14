"""A secret-looking variable renames nothing, except a parameter that equals it in full."""

import shutil

import pytest

ENV = "triton-3.9"
LOOK_SECRET = {"CACHE_KEY": "triton", "GROUP_KEY": "kernels", "SORT_KEY": "float16"}


@pytest.fixture(autouse=True)
def kernels(project):
    project.write("ci/matrix.toml", f'[suites.kernels]\npytest = []\nworkers = 1\n[envs."{ENV}"]')
    project.write(
        "kernels/test_triton.py",
        """
        import pytest
        @pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
        def test_add(dtype): pass
        @pytest.mark.parametrize(("dtype", "size"), [("float16", 8)])
        def test_sized(dtype, size): pass
        def test_float16_sum(): pytest.skip("no float16 here")
        """,
    )


def test_running_masks_text_and_whole_parameters_only(project):
    project.run(env=ENV, **LOOK_SECRET)
    assert list(project.matrix["envs"]) == [ENV]
    assert list(project.matrix["results"]) == ["kernels"]
    assert set(project.matrix["results"]["kernels"]) == {
        "kernels/test_triton.py::test_add[bfloat16]",
        "kernels/test_triton.py::test_add[***]",
        "kernels/test_triton.py::test_sized[***-8]",
        "kernels/test_triton.py::test_float16_sum",
    }
    assert "no *** here" in project.results("kernels", ENV)["test_float16_sum"]["message"]


def test_reading_masks_nothing(project):
    project.run(env=ENV)
    before = project.matrix
    shutil.copy(project.root / "reports/matrix.json", project.root / "old.json")
    output = project.kernelgrid("report", "--baseline", "old.json", **LOOK_SECRET)
    assert "***" not in output
    assert project.matrix == before

    project.write("theirs.xml", '<testsuite name="kernels"><testcase name="float16"/></testsuite>')
    project.kernelgrid("report", "triton=theirs.xml", **LOOK_SECRET)
    assert project.statuses("kernels", "triton") == {"float16": "passed"}

"""Which files of a tree are copied, and which edits call for a build."""

import shutil

import pytest

from kernelgrid.environments.source_copy import SourceCopy, Work
from kernelgrid.environments.source_tree import SourceTree, top_of

COMPILED = [
    "csrc/kernel.cu",
    "csrc/table.csv",
    "csrc/generate.py",
    "include/tile.cuh",
    "cmake/flags.cmake",
    "python/CMakeLists.txt",
    "python/helpers.py",
]
COPIED_ONLY = ["python/ops/__init__.py", "README.md", "ci/matrix.toml", "other/unrelated.c"]
LEFT_OUT = [
    "python/build/temp.linux/kernel.o",
    "python/ops/_C.cpython-311-x86_64-linux-gnu.so",
    "python/ops.egg-info/PKG-INFO",
    "out/CMakeCache.txt",
    "env/pyvenv.cfg",
    "data/sample.c",
    ".nox/cpu/a.h",
]


@pytest.fixture
def copy(project):
    project.write(".gitignore", "data/")
    project.write("other/setup.py")
    project.write(
        "python/setup.py", "import helpers\nrun('../csrc/generate.py', 'ops/__init__.py')"
    )
    project.commit()
    for name in (*COMPILED, *COPIED_ONLY, *LEFT_OUT):
        project.write(name, "1")

    def make():
        folder = project.root.resolve() / "python"
        tree = SourceTree(top_of(folder, project.root.resolve()), [folder])
        return SourceCopy(tree, project.folder / "copy")

    return make


def build(copy):
    copy.update(Work.BUILDING)
    copy.finish(Work.BUILDING, "set-up", [])


def test_the_source_is_copied_without_what_other_builds_left(copy, project):
    first = copy()
    build(first)
    assert [name for name in (*COMPILED, *COPIED_ONLY) if not (first.top / name).exists()] == []
    assert [name for name in LEFT_OUT if (first.top / name).exists()] == []
    assert not project.call("git", "-C", str(first.top), "diff", "HEAD", code=0)


def test_only_an_edit_that_a_compiler_sees_calls_for_a_build(copy, project):
    build(copy())
    assert copy().work("another set-up") is Work.BUILDING
    for name in (*COMPILED, *COPIED_ONLY):
        project.write(name, "22")
        assert (copy().work("set-up") is Work.BUILDING) == (name in COMPILED), name
        project.write(name, "1")
        assert copy().work("set-up") is Work.NOTHING
    project.write("csrc/untracked.h")
    assert copy().work("set-up") is Work.BUILDING


def test_a_project_can_list_more_inputs(copy, project):
    project.write("python/pyproject.toml", "[tool.uv]\ncache-keys = [{ file = 'ops/*.py' }]")
    assert "python/ops/__init__.py" in copy().tree.inputs


def test_a_build_that_did_not_finish_is_repeated(copy):
    build(copy())
    copy().update(Work.PACKING)
    assert copy().work("set-up") is Work.BUILDING


@pytest.mark.parametrize("is_tracked", [False, True])
def test_what_hypothesis_writes_calls_for_no_build(project, is_tracked):
    project.write("pyproject.toml", "[tool.ruff]\nexclude = ['.hypothesis']")
    if is_tracked:
        project.write(".hypothesis/examples/kept")
    project.commit()

    def copy():
        root = project.root.resolve()
        return SourceCopy(SourceTree(root, [root]), project.folder / "copy")

    build(copy())
    project.write(".hypothesis/constants/new", "1")
    assert copy().work("set-up") is Work.NOTHING
    assert not project.call("git", "-C", str(copy().top), "diff", "HEAD", code=0)


@pytest.mark.parametrize(("name", "work"), [("kernels", Work.BUILDING), ("latest", Work.NOTHING)])
def test_a_link_that_leads_elsewhere_calls_for_a_build_unless_ignored(copy, project, name, work):
    project.write(".gitignore", "data/\nlatest")
    link = project.root / "python" / name
    link.symlink_to("../csrc")
    build(copy())
    assert copy().work("set-up") is Work.NOTHING
    link.unlink()
    link.symlink_to("../include")
    assert copy().work("set-up") is work


def test_a_link_that_became_a_folder_is_not_written_through(copy, project):
    outside, place = project.folder / "outside", project.root / "samples"
    outside.mkdir()
    (outside / "notes.md").write_text("the user's own")
    place.symlink_to(outside)
    build(copy())
    place.unlink()
    project.write("samples/notes.md", "new")
    later = copy()
    later.update(Work.NOTHING)
    assert (outside / "notes.md").read_text() == "the user's own"
    assert (later.top / "samples/notes.md").read_text() == "new"


def test_a_file_and_a_folder_may_take_each_others_place(copy, project):
    project.write("first")
    project.write("second/inner")
    build(copy())
    (project.root / "first").unlink()
    shutil.rmtree(project.root / "second")
    names = ("first/inner", "second")
    for name in names:
        project.write(name, name)
    later = copy()
    later.update(Work.NOTHING)
    assert tuple((later.top / name).read_text() for name in names) == names


@pytest.mark.parametrize(
    "text",
    [
        "tool = 1",
        "tool.uv = []",
        "tool.uv.cache-keys = 1",
        "tool.uv.cache-keys = ['**.c', '.', '', 1, { git = true }]",
        "a = " + "[" * 2000,
    ],
)
def test_a_misshapen_list_of_inputs_is_left_to_uv(copy, project, text):
    project.write("python/pyproject.toml", text)
    assert copy().tree.inputs == {*COMPILED, "python/pyproject.toml", "python/setup.py"}

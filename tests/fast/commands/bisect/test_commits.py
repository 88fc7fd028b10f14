"""Old commits are laid out from real repositories. No test runs in them here."""

import pytest

from kernelgrid.base.errors import UsageError
from kernelgrid.commands.bisect.commits import Commits
from kernelgrid.commands.bisect.course import CannotJudge
from kernelgrid.commands.bisect.workplace import Question, Workplace
from kernelgrid.config.project import load

CONFIG = '[suites.unit]\npytest = ["tests"]\n[envs.cpu]\n'


@pytest.fixture
def git(project, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(project.folder / "cache"))
    settings = ["-c", "user.name=t", "-c", "user.email=t@t.invalid"]
    settings += ["-c", "protocol.file.allow=always"]
    return lambda *words: project.call("git", *settings, *words, code=0).strip()


@pytest.fixture
def commit(project, git):
    git("init", "-b", "main")

    def commit(name, text="x"):
        project.write(name, text)
        git("add", name)
        git("commit", "-m", name)
        return git("rev-parse", "HEAD")

    return commit


def commits(root, old, new, today=CONFIG):
    config = root / "ci/matrix.toml"
    config.parent.mkdir(exist_ok=True)
    config.write_text(today)
    place = Workplace(Question(load(config, root), config, "cpu", "unit", "tests/test_new.py::t"))
    place.top.mkdir(parents=True, exist_ok=True)
    return Commits(place, old, new)


def test_tags_merges_and_ranges_that_are_none(project, git, commit):
    first = commit("a")
    git("tag", "-a", "v1", "-m", "annotated")
    git("checkout", "-b", "side")
    side = [commit("b"), commit("c")]
    git("checkout", "main")
    second = commit("d")
    git("merge", "side", "-m", "merge")
    merge = git("rev-parse", "HEAD")

    course = commits(project.root, "v1", "main")
    assert course.line == [first, second, merge]
    assert course.branches(second, merge) == [[first, *side]]
    assert git("-C", str(course.lay_out(first).root), "describe") == "v1"
    assert commits(project.root, side[0], "main").line == [*side, merge]
    for old, new, words in [
        ("main", "v1", "Write v1..main"),
        ("side", second, "not in the history"),
        ("v1", first, "the same commit"),
        ("--all", "main", "knows no commit"),
    ]:
        with pytest.raises(UsageError, match=words):
            commits(project.root, old, new)


def test_a_project_in_a_subfolder_has_each_commits_own_configuration(project, commit):
    no_folder = commit("a")
    no_config = commit("sub/b")
    broken = commit("sub/ci/matrix.toml", "[")
    commit("sub/ci/expected.toml", "[")
    own = commit("sub/ci/matrix.toml", CONFIG + 'description = "then"')
    (project.root / "sub/ci/expected.toml").unlink()
    project.write("sub/tests/test_new.py", "new")
    project.write("sub/wheels/a.whl")
    project.write("sub/b", "edited")
    today = CONFIG + 'description = "now"\ninstall = [{ packages = ["a"], args = ["-fwheels"] }]'
    course = commits(project.root / "sub", no_folder, own, today)

    old = course.lay_out(no_config)
    assert old.env("cpu").description == "now"
    assert (old.root / "b").read_text() == "x"
    assert (old.root / "tests/test_new.py").read_text() == "new"
    assert (old.root / "wheels/a.whl").exists()
    (old.root / "built.so").touch()
    assert course.lay_out(own).env("cpu").description == "then"
    assert not (old.root / "built.so").exists()
    assert (project.root / "sub/wheels/a.whl").exists()
    for point, words in [(broken, "its matrix.toml"), (no_folder, "no folder sub")]:
        with pytest.raises(CannotJudge, match=words):
            course.lay_out(point)


def test_a_shallow_clone(project, git, commit):
    _, second, third = commit("a"), commit("b"), commit("c")
    clone = project.folder / "shallow"
    git("clone", "--depth=2", project.root.as_uri(), str(clone))
    root = commits(clone, "HEAD~1", "HEAD").lay_out(second).root
    assert git("-C", str(root), "rev-list", "HEAD") == second
    with pytest.raises(UsageError, match="shallow"):
        commits(clone, "HEAD~2", third)


def test_submodules_follow_the_commit_even_one_that_is_gone(project, git, commit):
    commit("a")
    inner = project.folder / "inner"
    git("clone", ".", str(inner))
    git("submodule", "add", str(inner), "lib")
    old = commit("b")
    project.write("lib/a", "newer")
    git("-C", "lib", "commit", "-am", "newer")
    git("add", "lib")
    new = commit("c")
    course = commits(project.root, old, new)
    assert [(course.lay_out(one).root / "lib/a").read_text() for one in (new, old)] == [
        "newer",
        "x",
    ]
    assert project.read("lib/a") == "newer"

    git("rm", "lib")
    assert not (course.lay_out(commit("d")).root / "lib").exists()
    assert (course.lay_out(old).root / "lib/a").read_text() == "x"


def test_a_sparse_checkout_stays_sparse(project, git, commit):
    old, new = commit("data/big"), commit("src/a")
    git("sparse-checkout", "set", "src", "ci")
    root = commits(project.root, old, new).lay_out(new).root
    assert sorted(path.name for path in root.iterdir()) == [".git", "src"]

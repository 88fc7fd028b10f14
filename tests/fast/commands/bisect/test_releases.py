"""The real uv lists and installs releases, from folders of tiny wheels."""

import contextlib
import os
from types import SimpleNamespace

import pytest

from kernelgrid.base.errors import UsageError
from kernelgrid.base.redact import Redactor
from kernelgrid.commands.bisect import trials
from kernelgrid.commands.bisect.releases import Releases
from kernelgrid.commands.bisect.workplace import Question, Workplace
from kernelgrid.config.project import load
from kernelgrid.environments import venv
from kernelgrid.environments.site_packages import installed_in
from kernelgrid.model.results import Record, Result
from kernelgrid.model.runs import Run
from kernelgrid.model.words import Status


@pytest.fixture(autouse=True)
def offline(project, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    (project.folder / "empty").mkdir()
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", (project.folder / "empty").as_uri())
    monkeypatch.setenv("XDG_CACHE_HOME", str(project.folder / "cache"))


def releases(project, step, old, new):
    project.configure(env=f"install = [{step}]")
    config = project.root / "ci/matrix.toml"
    place = Workplace(Question(load(config, project.root), config, "cpu", "unit", "*"))
    place.top.mkdir(parents=True, exist_ok=True)
    return Releases(place, "KG_a", old, new)


def test_releases_come_from_wherever_the_install_looks(project, monkeypatch):
    for version, folder in [("1.0", "pip"), ("1.1", "uv"), ("1.2", "step"), ("2.1", "pip")]:
        project.wheel("kg_a", version, folder=folder)
    served = [
        project.wheel("kg_a", v, folder="index/kg-a") for v in ("1.3", "1.4rc1", "1.4", "2.0")
    ]
    marks = ["", "", 'data-yanked="oops"', ""]
    links = (
        f'<a href="{f.name}" {mark}>{f.name}</a>' for f, mark in zip(served, marks, strict=True)
    )
    (served[0].parent / "index.html").write_text("".join(links))
    monkeypatch.setenv("PIP_FIND_LINKS", str(project.folder / "pip"))
    index = (project.folder / "index").as_uri()
    step = f'{{ packages = ["kg-a==2.1"], index = "{index}" }}'

    assert releases(project, step, "1", "2").line == ["1.0", "1.3", "1.4", "2.0"]
    assert releases(project, step, "1.3", "2.0rc1").line == ["1.3", "1.4rc1", "1.4", "2.0rc1"]
    monkeypatch.delenv("PIP_FIND_LINKS")
    project.write("uv.toml", 'find-links = ["../uv"]')
    assert releases(project, '"kg-a"', "1", "2").line == ["1", "1.1", "2"]
    project.write("pins.txt", "-f ../step\nkg-a==1.0")
    assert "1.2" in releases(project, '"-r pins.txt"', "1", "2").line


@pytest.mark.parametrize(
    "words", ['"kg-a==2.0"', '"kg-b"', '"-r pins.txt"', '"kg-b", "-c pins.txt"', '"kg-c"']
)
def test_the_release_takes_the_place_of_any_pin(project, monkeypatch, words):
    for version in ("1.0", "2.0"):
        project.wheel("kg_a", version)
    project.wheel("kg_b", "1.0", requires=["kg-a>=2"])
    project.wheel("kg_c", "1.0")
    project.write("pins.txt", "kg-a==2.0")
    monkeypatch.setattr(venv, "RUNNER_NEEDS", venv.Step(packages=["kg-c"]))
    monkeypatch.setenv("PIP_FIND_LINKS", str(project.folder / "wheels"))
    course = releases(project, words, "1", "2")
    laid_out, folder = course.lay_out("1.0"), project.folder / "venv"

    built = venv.Venv(folder, laid_out.root, "", laid_out.env("cpu").install, Redactor())
    built.provide(refresh=False, say=print)

    versions = {package.name: package.version for package in installed_in(folder)}
    assert versions["kg-a"] == "1.0"
    assert not course.wrong_install("1.0", versions)
    assert "kg-a 1.0" in course.wrong_install("2.0", versions)


def test_saved_verdicts_go_by_the_source_but_not_by_a_log(project):
    def basis():
        return releases(project, '"kg-a"', "1", "2").basis

    first = basis()
    project.write("bisect.log", "searching")
    assert basis() == first
    project.write("kernel.py")
    assert basis() != first


@pytest.mark.parametrize(("old", "new"), [("2", "1"), ("1", "1.0"), ("1", "HEAD")])
def test_a_range_that_is_none(project, old, new):
    with pytest.raises(UsageError, match="--range"):
        releases(project, '"kg-a"', old, new)


def test_saved_verdicts_are_for_one_set_up(project, monkeypatch):
    project.wheel("kg_a", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(project.folder / "wheels"))
    course = releases(project, '"kg-a"', "1", "2")
    runs = []

    @contextlib.contextmanager
    def session_for(*_):
        runs.append(1)
        record = Record(Run("cpu", versions={"kg-a": "1"}), {"unit": {"t": Result(Status.PASSED)}})
        yield SimpleNamespace(run=lambda: record)

    def runs_again(chip="a"):
        runs.clear()
        assert trials.Trials(course._place, course, [chip]).tally("1", 1).passes == 1
        return bool(runs)

    monkeypatch.setattr(trials, "session_for", session_for)
    assert runs_again()
    monkeypatch.setenv("SSH_TTY", "another")
    assert not runs_again()
    assert runs_again(chip="b")
    monkeypatch.setenv("TRITON_INTERPRET", "other")
    assert runs_again()
    project.wheel("kg_a", "1", "REBUILT = True")
    assert runs_again()
    course._place.verdicts.write_text("{ damaged")
    assert runs_again()

"""Environments on a base, with real interpreters, real uv, and wheels made on the spot."""

import os
import subprocess
import zipfile

import pytest

from kernelgrid.base.redact import Redactor
from kernelgrid.config.schema import Env
from kernelgrid.environments import venv
from kernelgrid.environments.bases.interpreter import find_base
from kernelgrid.environments.bases.overlay import Overlay
from kernelgrid.environments.declarations import Declarations
from kernelgrid.environments.environment import OnBase
from kernelgrid.environments.installer import Installer
from kernelgrid.environments.pip_settings import PipSettings
from kernelgrid.environments.uv_process import Uv
from kernelgrid.model.words import CannotRun, State
from support.bases import TORCH, add_to, make_base, old_python, snapshot, vendors_wheel

# A build backend that needs nothing, and notes which torch its build saw.
BACKEND = """
import zipfile
def build_wheel(folder, *_, **__):
    import torch
    with zipfile.ZipFile(f"{folder}/mine-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("mine.py", f"BUILT_WITH = {torch.__file__!r}")
        about = "Metadata-Version: 2.1\\nName: mine\\nVersion: 1\\nRequires-Dist: torch>=2\\n"
        wheel.writestr("mine-1.dist-info/METADATA", about)
        wheel.writestr("mine-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("mine-1.dist-info/RECORD", "")
    return "mine-1-py3-none-any.whl"
"""


class Bench:
    """A base with a vendor's torch, and local wheels that offer other builds of it."""

    def __init__(self, project):
        self.project = project
        self.base = make_base(
            project,
            vendors_wheel(project, "torch", TORCH, requires=["triton==3.2", "not-on-any-index"]),
            vendors_wheel(project, "triton", "3.2"),
            vendors_wheel(project, "numpy", "1.26"),
            vendors_wheel(project, "sdk", "1+rocm", requires=["numpy<2", "more; extra == 'all'"]),
        )
        self.folder = project.root / ".nox/env"
        for name, version in [("torch", "2.6.0"), ("torch", "3.0"), ("triton", "3.9")]:
            project.wheel(name, version)
        for name, version in [("numpy", "2.0"), ("sdk", "2"), ("more", "1")]:
            project.wheel(name, version)

    def build(self, *install, **keys):
        env = Env.model_validate({"base": str(self.base), "install": list(install), **keys})
        self.environment, said = OnBase(env, self.project.root, self.folder), []
        self.environment.prepare(refresh=False, resolve=False, say=said.append)
        return "\n".join(said)

    def own(self):
        return sorted(path.stem for path in self.folder.glob("lib/*/site-packages/*.dist-info"))

    def value(self, module, name="VERSION"):
        code = f"import {module}; print({module}.{name})"
        return subprocess.check_output([self.folder / "bin/python", "-c", code], text=True).strip()


@pytest.fixture
def bench(project, monkeypatch):
    monkeypatch.setenv("PIP_FIND_LINKS", str(project.folder / "wheels"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_CONSTRAINT", os.devnull)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setattr(venv, "RUNNER_NEEDS", venv.Step(packages=["numpy"]))  # no pytest: quicker
    return Bench(project)


def test_only_what_is_missing_is_added_and_the_base_is_untouched(bench):
    bench.project.wheel("vision", "1", requires=["torch==2.6.0", "numpy"])
    bench.project.wheel("vision", "2", requires=["torch==3.0"])
    before = snapshot(bench.base)
    bench.build("vision", "torch>=2", "sdk[all]")
    assert bench.own() == ["more-1", "vision-1"]
    assert bench.value("torch") == TORCH
    versions = bench.environment.inventory().versions
    assert (versions["torch"], versions["numpy"], versions["vision"]) == (TORCH, "1.26", "1")
    assert snapshot(bench.base) == before


@pytest.mark.parametrize("args", [["--upgrade"], ["--reinstall"], ["--no-deps"], ["--exact"]])
def test_no_option_fetches_torch(bench, args):
    bench.build({"packages": ["torch", "more"], "args": args})
    assert bench.value("torch") == TORCH
    assert not any(name.startswith("torch") for name in bench.own())


@pytest.mark.parametrize("sources", ["", 'tool.uv.sources.torch.index = "own"'])
def test_a_project_that_needs_torch_is_built_against_the_bases(bench, sources):
    index = bench.project.folder.as_uri()
    bench.project.write("lib/backend.py", BACKEND)
    bench.project.write(
        "lib/pyproject.toml",
        f"""
        project = {{ name = "mine", version = "1", dependencies = ["torch>=2"] }}
        build-system = {{ requires = ["torch"], build-backend = "backend", backend-path = ["."] }}
        tool.uv.index = [{{ name = "own", url = "{index}", explicit = true }}]
        {sources}
        """,
    )
    before = snapshot(bench.base)
    bench.build("./lib")
    assert bench.own() == ["mine-1"]
    assert bench.value("mine", "BUILT_WITH").startswith(str(bench.base))
    assert snapshot(bench.base) == before


@pytest.mark.parametrize(
    ("needs", "words"),
    [
        ("torch>=3", f"has torch {TORCH}, which is never replaced"),
        ("triton>=3.9", "The base's torch needs triton==3.2"),
        ("sdk>=2", "would replace the vendor's sdk 1+rocm"),
    ],
)
def test_a_dependency_that_conflicts_is_an_error(bench, needs, words):
    bench.project.wheel("greedy", "1", requires=[needs])
    with pytest.raises(CannotRun) as caught:
        bench.build("greedy")
    print(caught.value.reason)
    assert caught.value.state is State.INSTALL_FAILED
    assert words in caught.value.reason


@pytest.mark.parametrize("entry", ["torch==3.0", "../wheels/torch-2.6.0-py3-none-any.whl"])
def test_asking_for_another_torch_is_a_mismatch(bench, entry):
    with pytest.raises(CannotRun, match=r"is declared, but the base .* has torch 2") as caught:
        bench.build(entry)
    assert caught.value.state is State.MISMATCH


def test_unchecked_torch_serves_any_requirement(bench):
    bench.project.wheel("greedy", "1", requires=["torch>=3"])
    bench.build("greedy", "torch==3.0", unchecked=["torch"])
    assert (bench.own(), bench.value("torch")) == (["greedy-1"], TORCH)


def test_other_packages_can_be_covered_and_that_is_said(bench):
    said = bench.build("triton==3.9", "numpy>=2")
    assert (bench.value("triton"), bench.value("numpy")) == ("3.9", "2.0")
    assert bench.environment.inventory().versions["triton"] == "3.9"
    assert "triton 3.9 is used in place of the base's 3.2" in said
    assert "warning: the base's sdk needs numpy<2" in said


def test_a_change_to_the_base_rebuilds(bench):
    assert "building" in bench.build("more")
    assert "reusing" in bench.build("more")
    add_to(bench.base, bench.project.wheel("more", "1"))
    assert "building" in bench.build("more")
    assert bench.own() == []


def test_the_bases_commands_see_what_was_added(bench):
    code = "def main():\n    import more, sys\n    print(more.VERSION, sys.argv[1:])\n    return 3"
    wheel = vendors_wheel(bench.project, "launcher", "1", code)
    with zipfile.ZipFile(wheel, "a") as file:
        file.writestr(
            "launcher-1.dist-info/entry_points.txt", "[console_scripts]\ngo=launcher:main"
        )
    add_to(bench.base, wheel)
    bench.folder = bench.project.root / "it's a folder"
    bench.build("more")
    done = subprocess.run([bench.folder / "bin/go", "a b"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (3, "1 ['a b']\n"), done.stderr


def test_the_bases_pth_files_count(bench):
    elsewhere = bench.project.write("../opt/extra.py", "VERSION = 7").parent
    next(bench.base.glob("lib/*/site-packages")).joinpath("sdk.pth").write_text(str(elsewhere))
    bench.build()
    assert bench.value("extra") == "7"


def test_an_editable_project_wins_over_its_copy_in_the_base(bench, monkeypatch):
    monkeypatch.delenv("PIP_NO_INDEX")  # for setuptools, whose finder comes after the path's
    bench.project.write("sdk/__init__.py", "VERSION = 'checkout'")
    bench.project.write("setup.py", "import setuptools as s; s.setup(name='sdk', packages=['sdk'])")
    bench.build("-e .")
    assert bench.value("sdk") == "checkout"


def test_a_temporary_folder_with_a_space_does_no_harm(bench, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(bench.project.write("../a b/c").parent))
    bench.build("torch")
    assert bench.own() == []


def test_a_declared_python_is_checked(bench):
    with pytest.raises(CannotRun, match=r"Python 3\.99 is declared"):
        bench.build(python="3.99")


def test_a_base_in_the_environments_own_folder_is_not_emptied(bench):
    bench.folder = bench.base
    with pytest.raises(CannotRun, match="which each build empties"):
        bench.build()
    assert bench.value("torch") == TORCH


def test_the_ways_to_name_a_base(project):
    base = make_base(project, folder="venv_2_14")
    variables = {"PATH": str(base / "bin")}
    for name in (str(base), "../venv_2_14/bin/python", "../venv_*", "python"):
        assert find_base(name, project.root, variables).python == str(base / "bin/python")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("/no/such/python", "is not on this machine"),
        ("one", "is a folder without bin/python"),
        ("*e", "could be any of"),
        ("one/text", "does not start"),
        ("/bin/false", "is not a working Python"),
        ("/bin/true", "is not a working Python"),
    ],
)
def test_what_is_no_base(project, name, words):
    project.write("one/text")
    project.write("three/text")
    with pytest.raises(CannotRun, match=words):
        find_base(name, project.root, {"PATH": ""})


def test_a_python_before_3_10_is_refused(project):
    if not old_python("3.9"):
        pytest.skip("this machine has no Python 3.9")
    with pytest.raises(CannotRun, match=r"is Python 3\.9.*need 3\.10"):
        find_base(old_python("3.9"), project.root, {})


def test_an_installer_can_be_used_again_after_a_failure(bench):
    bench.build("numpy")
    root, python = bench.project.root, bench.folder / "bin/python"
    overlay = Overlay(find_base(str(bench.base), root, os.environ), bench.folder, [], [])
    step = Declarations(venv.Step(packages=["more"]), root)
    installer = Installer(Uv(root, Redactor()), python, PipSettings(os.environ), step, {}, overlay)
    with pytest.raises(CannotRun):
        installer.install(["absent"], [])
    installer.install(["more"], [])
    assert bench.own() == ["more-1"]


def test_a_python_that_ends_without_a_word_does_not_start(bench):
    bench.build("numpy")
    (site,) = bench.folder.glob("lib/*/site-packages")
    (site / "quit.pth").write_text("import os; os._exit(0)")
    with pytest.raises(CannotRun, match="does not start: exited with code 0"):
        bench.environment.inventory()

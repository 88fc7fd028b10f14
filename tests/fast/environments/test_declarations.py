"""What a step declares, through every file that it reads, and which of its pins stand."""

import os

import pytest

from kernelgrid.config.schema import Env, Step
from kernelgrid.environments import pins
from kernelgrid.environments.arguments import words_of
from kernelgrid.environments.declarations import Declarations
from kernelgrid.environments.pip_settings import PipSettings
from kernelgrid.environments.relocation import Relocation
from kernelgrid.environments.shadows import Shadows
from kernelgrid.model.words import CannotRun
from kernelgrid.protocol.inventory import Inventory, Package
from kernelgrid.running.provenance import setup_digest

PYPROJECT = """
[tool.setuptools]
dynamic.dependencies.file = "req/two.txt"
[dependency-groups]
test = [{ include-group = "base" }]
base = ["sdk==2"]
"""


@pytest.fixture
def root(project):
    project.write("req/all.txt", "-r two.txt  # nested\n-r all.txt")
    project.write("req/two.txt", "sdk==2 \\\n  --hash=sha256:00")
    project.write("req/one.txt", "sdk==1")
    project.write("sdk-2-py3-none-any.whl")
    project.write("pyproject.toml", PYPROJECT)
    return project.root.resolve()


def declared(root, *packages, args=()):
    return Declarations(Step(packages=list(packages), args=list(args)), root)


@pytest.mark.parametrize(
    "entry",
    ["-r req/all.txt", "-rreq/two.txt", "--requirement=req/all.txt", "-c req/all.txt", "-e .[a]"],
)
def test_every_spelling_leads_to_the_file(root, entry):
    assert root / "req/two.txt" in declared(root, entry).files


def test_pips_constraints_reach_uv_and_are_read(root):
    environ = {"PIP_CONFIG_FILE": os.devnull, "PIP_CONSTRAINT": "req/two.txt"}
    settings = PipSettings(environ | {"UV_CONSTRAINT": "req/one.txt"})
    assert settings.variables["UV_CONSTRAINT"] == "req/one.txt req/two.txt"
    assert len(Declarations(Step(packages=["a"]), root, settings.files).constraints) == 2
    assert not PipSettings(environ | {"PIP_CONSTRAINT": os.devnull}).files


def test_a_folder_is_moved_with_its_extras_wherever_it_stands(root, project, tmp_path):
    project.write("req/dev.txt", "-c one.txt\n-e .[test]\nother")
    step = declared(root, "-r req/dev.txt", "numpy", args=["--no-binary", "numpy"])
    *options, listing, package = words_of(
        Relocation(step, {root: root / "a b"}, tmp_path).arguments()
    )
    assert (options, package) == (["--no-binary=numpy", "-r"], "numpy")
    assert project.read(listing).splitlines() == [
        f"-c {root}/req/one.txt",
        f"-e {root.as_uri()}/a%20b[test]",
        "other",
    ]


def inventory(root, sdk="1", requires=(), version="1"):
    versions = {"python": "3.11.7", "own": version} | ({"sdk": sdk} if sdk else {})
    packages = {
        "own": Package(["own"], str(root), is_built=False, requires=list(requires)),
        "sdk": Package(["sdk_core", "tests"], "", is_built=False, requires=[]),
    }
    return Inventory(versions, packages)


@pytest.mark.parametrize(
    ("steps", "holds"),
    [
        (["sdk==2", "helper"], False),
        (["-r req/all.txt", "helper"], False),
        (["-c req/two.txt", "helper"], False),
        (["--group test", "helper"], False),
        (["./sdk-2-py3-none-any.whl", "helper"], False),
        (["-e .[new]", "helper"], False),
        (["sdk==2", "sdk"], False),
        (["sdk==2", "sdk>=1"], False),
        (["sdk==2", "-r req/one.txt"], False),
        (["sdk==2", "-e .[old]"], False),
        (["sdk==2", "sdk==1"], True),
        (["sdk==2", "sdk<2"], True),
        (["-r req/two.txt", "-r req/one.txt"], True),
        (["-e .[new]", "sdk==1"], True),
        (["sdk==2; python_version < '3'"], True),
    ],
)
def test_a_pin_holds_unless_it_is_replaced_on_purpose(root, steps, holds):
    steps = [declared(root, step) for step in steps]
    found = inventory(root, requires=["sdk==2; extra == 'new'", "sdk==1; extra == 'old'"])
    if holds:
        pins.check_pins(steps, found)
        return
    with pytest.raises(CannotRun, match="is declared, but 1 is installed"):
        pins.check_pins(steps, found)
    pins.check_pins(steps, found, unchecked=["SDK"])


def test_a_pinned_package_must_be_there_but_a_constrained_one_need_not(root):
    pins.check_pins([declared(root, "sdk", "-c req/two.txt")], inventory(root, sdk=""))
    with pytest.raises(CannotRun, match="sdk==2 is declared, but not installed"):
        pins.check_pins([declared(root, "sdk==2")], inventory(root, sdk=""))


def test_only_what_is_named_and_differs_from_the_checkout_is_guarded(root):
    def guarded(*packages, **keys):
        shadows = Shadows(Env(**keys), [declared(root, *packages)], inventory(root))
        return "".join(shadows.variables(root).values())

    assert '["sdk_core"]' in guarded("sdk", ".")
    assert '["sdk_core"]' in guarded(".", imports=["sdk_core.ops"])
    assert not guarded(".")
    assert not guarded("sdk", unchecked=["sdk"])


def test_the_projects_own_version_is_no_part_of_the_setup(root):
    def setup(**versions):
        return setup_digest(Env(), inventory(root, **versions), root, [])

    assert setup() == setup(version="1.1.dev0+dirty") != setup(sdk="2")


@pytest.mark.parametrize(
    "text",
    [
        "project = 1\ndependency-groups = 1",
        "project.dependencies = 'ab'\ndependency-groups.test = 1",
        "a = " + "[" * 2000,
    ],
)
def test_a_misshapen_pyproject_is_left_to_uv(root, text):
    (root / "pyproject.toml").write_text(text)
    step = declared(root, "-r pyproject.toml", "--group test")
    assert (step.requirements, step.files) == ([], {root / "pyproject.toml"})

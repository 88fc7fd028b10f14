"""What `init` writes and says for each kind of repository."""

import re
import tomllib
from pathlib import Path

import pytest

from kernelgrid.commands.init import poetry
from kernelgrid.commands.init.installing import TRITONS
from kernelgrid.commands.init.scaffold import init
from kernelgrid.config.project import DEFAULT_PATH, load
from kernelsuites.triton_cpu.switch import VERSIONS
from support.scratch import RELEASED

TORCH = ["torch", "numpy"]
TRITON = "triton==3.9.*"
KERNEL_TEST = "from kernelsuites import kernel_test"
PROJECT = '[project]\nname = "theirs"\nversion = "1"\n'
WORKFLOW = ".github/workflows/matrix.yml"


class Started:
    """A repository in which `init` has run."""

    def __init__(self, files):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
        self.output = "\n".join(init(None))
        self.prose = " ".join(self.output.split())

    @property
    def project(self):
        return load(DEFAULT_PATH, Path.cwd())

    @property
    def env(self):
        (env,) = self.project.envs.values()
        return env

    @property
    def steps(self):
        return [step.packages for step in self.env.install]

    @property
    def packages(self):
        return [package for step in self.steps for package in step]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("files", "arguments", "packages"),
    [
        ({"checks/a_test.py": "", ".venv/test_not.py": ""}, ["checks"], []),
        ({"test_a.py": "", "requirements.txt": ""}, ["test_a.py"], ["-r requirements.txt"]),
        ({"pytest.ini": "[pytest]\ntestpaths = x", "setup.py": ""}, [], ["-e ."]),
        ({"pyproject.toml": "[dependency-groups]\ndev = []"}, ["tests"], ["--group dev"]),
        ({"tests/test_a.py": "", "pkg/tests/test_b.py": ""}, ["pkg", "tests"], []),
        ({"tests/test_a.py": "", "benchmarks/test_b.py": ""}, ["tests"], []),
        ({"examples/test_a.py": ""}, ["examples"], []),
        ({"pyproject.toml": "dependency-groups = 1"}, ["tests"], []),
        ({"pyproject.toml": "a = " + "[" * 2000}, ["tests"], []),
        ({"test/test_a.py": "import torch"}, ["test"], ["torch", "numpy"]),
        ({"test_a.py": "import pytest, torch"}, ["test_a.py"], TORCH),
        ({"test_a.py": "'''\nimport torch\n'''"}, ["test_a.py"], []),
        ({"test_a.py": "from kernelsuites import assert_close"}, ["test_a.py"], TORCH),
        (
            {"test_a.py": KERNEL_TEST, "requirements.txt": ""},
            ["test_a.py"],
            [*TORCH, "hypothesis", "-r requirements.txt"],
        ),
        (
            {"tests/test_a.py": "", "tests/helpers.py": KERNEL_TEST},
            ["tests"],
            [*TORCH, "hypothesis"],
        ),
        ({"test_a.py": "", "conftest.py": "import torch"}, ["test_a.py"], TORCH),
        ({"test_a.py": "", "examples/demo.py": KERNEL_TEST}, ["test_a.py"], []),
    ],
)
def test_what_it_guesses(files, arguments, packages):
    started = Started(files)
    assert started.project.suites["tests"].pytest == arguments
    assert started.packages == packages


@pytest.mark.parametrize(
    "files",
    [
        {"test_a.py": "import pytest\ntorch = pytest.importorskip('torch')"},
        {"test_a.py": "def test_a():\n    from torch.nn import functional"},
        {"test_a.py": "import os, mine", "mine.py": "import other", "other.py": "import torch"},
        {"test_a.py": "import os; import mine", "mine.py": "import torch"},
        {"test_a.py": "mine = pytest.importorskip('mine')", "mine.py": "import torch"},
        {"test_a.py": "import mine", "mine.py": "torch = importlib.import_module('torch')"},
        {"test_a.py": "from ops import add", "kernels/ops.py": "import torch as t"},
        {"test_a.py": "", "src/mine/__init__.py": "", "src/mine/deep/a.py": "import torch"},
        {"test_a.py": "import torch".encode("utf-16")},
        {"test_a.py": "import pytest, torch"},
        {"test_a.py": "from torch import nn"},
        {"test_a.py": "import torch.nn as nn"},
        {"test_a.py": "try:\n    import torch\nexcept ImportError:\n    torch = None"},
        {"tests/test_a.py": "", "tests/conftest.py": "from torch import nn"},
        {"tests/test_a.py": "", "conftest.py": "import mine", "mine.py": "import torch.nn as nn"},
        {"test_a.py": "mine = __import__('mine')", "mine.py": "import torch"},
        {
            "test_a.py": "from mine import add",
            "mine/__init__.py": "from .ops import add",
            "mine/ops.py": "import torch",
        },
        {
            "test_a.py": "from mine.ops import add",
            "lib/mine/__init__.py": "",
            "lib/mine/ops.py": "import torch",
        },
    ],
)
def test_torch_is_found_wherever_the_tests_lead(files):
    started = Started(files)
    assert started.packages == TORCH
    assert started.env.preload == ["torch", "torch.distributed.tensor"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("conftest.py", "import os\nos.environ['OMP_NUM_THREADS'] = '1'"),
        ("conftest.py", "import os\nos.environ.update(A='1', OMP_NUM_THREADS='1')"),
        ("mine/__init__.py", 'import os\nos.environ.setdefault("OMP_NUM_THREADS", "1")'),
        ("pytest.ini", "[pytest]\nenv =\n    D:OMP_NUM_THREADS=1"),
    ],
)
def test_torch_is_not_preloaded_ahead_of_a_variable_for_it(name, text):
    assert Started({"test_a.py": "import torch", name: text}).env.preload == []
    assert "OMP_NUM_THREADS" in DEFAULT_PATH.read_text()


def test_a_triton_library_without_any_declaration():
    library = {"mine/__init__.py": "import triton.language as tl, scipy, cv2, json"}
    started = Started({**library, "tests/test_a.py": "import mine, util", "tests/util.py": ""})
    assert list(started.project.envs) == ["triton-cpu"]
    assert started.packages == [*TORCH, "scipy", TRITON]
    assert started.env.plugins == ["kernelsuites.triton_cpu"]
    assert started.env.env == {"KERNELGRID_TRITON_MAX_ELEMENTS": "100000"}
    assert re.search(r"(?m)^One edit is left.*: cv2$", started.output)


def test_triton_in_a_benchmark_is_not_tested():
    benchmarks = {"benchmarks/__init__.py": "", "benchmarks/utils.py": "import triton"}
    tests = {"tests/test_a.py": "import utils", "tests/utils.py": ""}
    assert list(Started(benchmarks | tests).project.envs) == ["cpu"]


@pytest.mark.parametrize(
    ("wanted", "version", "is_told"),
    [("triton>=2", "3.9", False), ("triton==3.7.1", "3.7", False), ("triton<3.2", "3.9", True)],
)
def test_triton_suits_the_plugin_and_if_possible_the_project(wanted, version, is_told):
    assert TRITONS == VERSIONS
    started = Started({"test_a.py": "import triton", "requirements.txt": wanted})
    assert started.steps[-1] == [f"triton=={version}.*"]
    assert ("asks for a Triton outside" in started.prose) == is_told


def test_the_cpu_build_of_torch_is_one_that_no_later_step_replaces():
    listing = "torch>=2.1,<2.9\ntorchvision\ntorch==2.2; sys_platform == 'darwin'"
    assert Started({"requirements.txt": listing}).steps[0] == ["torch<2.9", "torchvision"]


@pytest.mark.parametrize(
    "files",
    [
        {"setup.py": "setup(extras_require={'docs': [], 'test': read('a.txt')})"},
        {"setup.py": "setuptools.setup(extras_require=dict(dev=[], test=[]))"},
        {"setup.py": "more = {}\nmore['test'] = more['a'] + []\nsetup(extras_require=more)"},
        {"setup.py": "def more():\n    return {'test': []}\nsetup(extras_require=more())"},
        {"setup.py": "", "setup.cfg": "[options.extras_require]\ntest =\n    six"},
        {"pyproject.toml": PROJECT + "[tool.setuptools.dynamic.optional-dependencies.test]"},
    ],
)
def test_an_extra_is_found_wherever_it_stands(files):
    assert Started(files).packages == ["-e .[test]"]


@pytest.mark.parametrize(
    "script", ["a = a + a + a + a\nsetup(extras_require=a)", "setup(extras_require=", "x = 'test'"]
)
def test_a_setup_script_that_cannot_be_worked_out_gives_no_extra(script):
    assert Started({"setup.py": script}).packages == ["-e ."]


@pytest.mark.parametrize(
    ("extra", "test", "steps"),
    [
        ("['six', 'torchvision']", "torch", [["torch"], ["numpy", "-e .", "six"]]),
        (
            "['six', 'torchvision']",
            "torchvision",
            [["torch", "torchvision"], ["numpy", "-e .[dev]"]],
        ),
        ("more + ['torchvision']", "torch", [["torch", "torchvision"], ["numpy", "-e .[dev]"]]),
    ],
)
def test_torchvision_comes_with_its_torch_or_not_at_all(extra, test, steps):
    script = f"setup(extras_require={{'dev': {extra}}})"
    assert Started({"setup.py": script, "test_a.py": f"import {test}"}).steps == steps


def test_a_build_gets_the_columns_torch():
    script = "import os, sdk, helper\nfrom torch.utils.cpp_extension import CUDAExtension"
    pyproject = '[build-system]\nrequires = ["setuptools", "torch", "ninja"]'
    started = Started({"setup.py": script, "helper.py": "", "pyproject.toml": pyproject})
    assert started.steps == [["torch"], ["numpy", "setuptools", "ninja"], ["-e ."]]
    assert started.env.install[-1].args == ["--no-build-isolation"]
    assert "cannot build without CUDA" in started.prose
    assert re.search(r"(?m)^One edit is left.*: sdk$", started.output)


def test_a_build_that_declares_its_imports_stays_isolated():
    pyproject = '[build-system]\nrequires = ["cython"]'
    assert Started({"setup.py": "import Cython", "pyproject.toml": pyproject}).steps == [["-e ."]]


def test_a_poetry_project():
    pyproject = """
        [tool.poetry]
        package-mode = false
        dependencies = { python = "^3.10", torch = "~2.8" }
        group.test.dependencies = { six = "^1.15", ours = { version = "1", source = "private" } }
        group.docs.dependencies = { sphinx = "*" }
    """
    started = Started({"pyproject.toml": pyproject, "poetry.lock": "[metadata]"})
    assert started.steps == [
        ["torch<2.9", "-c poetry.lock"],
        ["numpy", "torch<2.9,>=2.8", "six<2,>=1.15", "-c poetry.lock"],
    ]
    assert re.search(r"(?m)^One edit is left.*: ours$", started.output)


@pytest.mark.parametrize(
    ("wanted", "entries"),
    [
        ("*", ["a"]),
        ("1.2.*", ["a==1.2.*"]),
        ("^0.2.3", ["a<0.3,>=0.2.3"]),
        ("^0.0", ["a<0.1,>=0.0"]),
        ("~1", ["a<2,>=1"]),
        ("~=1.2", ["a~=1.2"]),
        (">= 1.2, < 1.5", ["a<1.5,>=1.2"]),
        (
            {"version": "1", "extras": ["x"], "python": "<3.12"},
            ['a[x]==1; python_version < "3.12"'],
        ),
        ([{"version": "1", "platform": "linux"}], ['a==1; sys_platform == "linux"']),
        (
            {"git": "git@example.invalid:a.git", "tag": "v1"},
            ["a @ git+ssh://git@example.invalid/a.git@v1"],
        ),
        ({"path": "../a", "develop": True}, ["-e './../a'"]),
        ({"version": "1", "optional": True}, []),
        ("^1 || ^2", None),
        (3, None),
    ],
)
def test_poetrys_constraints(wanted, entries):
    assert poetry.requirements({"a": wanted}) == (([], ["a"]) if entries is None else (entries, []))


MARKED = """
import pytest
pytestmark = [pytest.mark.requires_gpu, pytest.mark.multi_gpu, pytest.mark.no_gpu, pytest.mark.ship]
def pytest_configure(config):
    config.addinivalue_line("markers", "board: requires Neuron hardware")
    config.addinivalue_line("markers", "nki_simulator: requires the Neuron SDK")
    config.addinivalue_line("markers", "quick: does not need a GPU")
"""


@pytest.mark.parametrize(
    ("files", "expression"),
    [
        ({}, "not board and not multi_gpu and not requires_gpu"),
        ({"test_b.py": "import triton"}, "not board and not multi_gpu"),
        (
            {"tox.ini": "[pytest]\naddopts = -q -m 'a or b'\nmarkers =\n  tpu(n): several cores"},
            "(a or b) and not board and not multi_gpu and not requires_gpu and not tpu",
        ),
    ],
)
def test_markers_for_hardware_that_the_column_lacks(files, expression):
    assert Started({"test_a.py": MARKED, **files}).env.pytest == ["-m", expression]


def test_a_triton_library_for_amd_gets_an_amd_chip():
    env = Started({"test_a.py": "import triton\npytestmark = pytest.mark.rocm"}).env
    assert (env.pytest, env.env["KERNELGRID_TRITON_CHIP"]) == ([], "gfx942")


def test_groups_of_processes_are_left_out_and_no_other_test():
    tests = """import triton
def work(): torch.distributed.init_process_group()
@pytest.mark.parametrize("n", [2])
def test_norm(n): mp.spawn(work, nprocs=n)
def test_norm_alone(): pass
class TestMany:
    def test_sum(self): mp.spawn(work)
"""
    assert Started({"tests/test_a.py": tests}).env.pytest == [
        "--deselect=tests/test_a.py::test_norm[",
        "--deselect=tests/test_a.py::TestMany::test_sum",
    ]


def test_a_sweep_is_too_much_for_the_interpreter():
    def sweep(*lengths):
        marks = (
            f"@pytest.mark.parametrize('a{n}', {[0] * size})\n" for n, size in enumerate(lengths)
        )
        return f"import triton\n{''.join(marks)}def test_a(): pass"

    started = Started({"test_large.py": sweep(10, 10, 11), "test_small.py": sweep(10, 10, 10)})
    assert started.env.pytest == ["--ignore=test_large.py"]
    assert "would take hours: test_large.py" in started.prose


@pytest.mark.parametrize(
    ("files", "ignored"),
    [
        ({"test_a.py": "import nki.language"}, ["test_a.py"]),
        ({"test_a.py": "has = importlib.util.find_spec('cuda.tile')"}, ["test_a.py"]),
        ({"test_a.py": "has = importlib.util.find_spec('cuda')"}, []),
        ({"test_a.py": "def test_a():\n    import cupy"}, []),
        ({"test_a.py": "import cupy", "requirements.txt": "cupy-cuda12x"}, []),
        ({"test_a.py": "import flash_attn", "flash_attn/__init__.py": ""}, []),
        (
            {
                "a/test_a.py": "import cupy",
                "Makefile": "test:\n\tpytest \\\n\t--ignore=a/ --ignore b",
            },
            ["a"],
        ),
        ({"a/test_a.py": "", "Makefile": "test:\n\tpytest --ignore=a\n\tpytest a"}, []),
    ],
)
def test_files_that_the_column_cannot_or_should_not_collect(files, ignored):
    started = Started(files)
    assert started.env.pytest == [f"--ignore={path}" for path in ignored]
    assert re.findall(r"Left out, .*?: (\S+)", started.prose) == ignored


def test_a_python_is_chosen_if_this_one_is_ruled_out():
    assert Started({"pyproject.toml": PROJECT + 'requires-python = "<3.11"'}).env.python == "3.10"


@pytest.mark.parametrize(
    ("test", "envs"),
    [
        ("import triton", ["triton-cpu", "triton-3.8", "triton-3.9", "cuda"]),
        ("import torch\npytest.mark.neuron", ["cpu", "numpy-2.2", "numpy-2.4", "neuron"]),
    ],
)
def test_the_examples_load_once_their_comment_signs_are_gone(test, envs):
    started = Started({"test_a.py": test, "setup.py": ""})
    text = re.sub(r"(?m)^# (?=\[|\]| |[\w-]+ = )", "", DEFAULT_PATH.read_text())
    DEFAULT_PATH.write_text(text)
    assert list(started.project.envs) == envs
    on_hardware = started.project.envs[envs[-1]]
    assert on_hardware.plugins == on_hardware.preload == on_hardware.pytest == []


def test_a_matrix_that_is_kept_is_offered_the_triton_column():
    started = Started({"test_a.py": "import triton", "ci/matrix.toml": "[envs.cpu]"})
    offered = re.search(r"    \[envs.triton-cpu\]\n(    .*\n)+", started.output)[0]
    assert tomllib.loads(offered)["envs"]["triton-cpu"]["plugins"] == ["kernelsuites.triton_cpu"]
    assert "triton-cpu" not in Started({"ci/matrix.toml": offered}).output


def test_a_workflow_that_is_kept_is_compared_with_the_current_one():
    Started({})
    current = Path(WORKFLOW).read_text()
    assert "differs" not in Started({WORKFLOW: current.replace("\n", "\r\n")}).output

    edited = current.replace("name: Matrix", "name: [bold]Ours\a")
    assert "\n-name: [bold]Ours\\x07\n+name: Matrix\n" in Started({WORKFLOW: edited}).output
    assert Path(WORKFLOW).read_text() == edited
    assert "rename it" in Started({WORKFLOW: "name: Theirs"}).output


@pytest.mark.parametrize("is_released", [False, True])
def test_a_renamed_workflow_gets_no_twin(is_released):
    Started({})
    text = (RELEASED / "init" / WORKFLOW if is_released else Path(WORKFLOW)).read_text()
    Path(WORKFLOW).unlink()
    assert "kept  .github/workflows/k.yaml" in Started({".github/workflows/k.yaml": text}).output
    assert not Path(WORKFLOW).exists()

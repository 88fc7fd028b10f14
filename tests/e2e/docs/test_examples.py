"""The manual's examples run, and its options are real."""

import re
import sys
from pathlib import Path

import pytest

from support.scratch import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
PAGES.remove(REPOSITORY / "docs/tutorial.md")  # which test_tutorial.py follows
BLOCKS = [b for p in PAGES for b in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", p.read_text())]
TOOLS = Path(sys.executable).parent


def write_example(project, name):
    (text,) = (text for _, text in BLOCKS if f"# {name}" in text.splitlines())
    project.write(name, text)


def test_the_commands_page_has_every_option(project):
    page = (REPOSITORY / "docs/commands.md").read_text()
    usages = dict(re.findall(r"(?m)^\| `(\w+)([^`]*)`", page))
    assert set(usages) == set(re.findall(r"(?m)^    (\w+)", project.kernelgrid("--help")))
    for command, usage in usages.items():
        synopsis = project.kernelgrid(command, "--help").split("\n\n")[0]
        real = set(re.findall(r"--[\w-]+", synopsis))
        assert set(re.findall(r"--[\w-]+", usage)) == real - {"--config", "--verbose"}


@pytest.mark.integration
def test_tox(project, wheel):
    project.write("ci/kernelgrid.txt", f"kernelgrid @ {wheel.as_uri()}")
    project.kernelgrid("init")
    write_example(project, "tox.ini")
    project.call(TOOLS / "tox", "--", "-k", "large", code=0)
    assert project.statuses("tests") == {"test_softmax[large]": "passed"}


def test_a_backend_and_an_op_of_ones_own_from_the_batch_script(project):
    for name in ("my_backend.py", "tests/test_softmax.py", "matrix.sbatch"):
        write_example(project, name)
    fused = '[suites.fused]\npytest = ["--pyargs", "kernelsuites.fused", "-k", "test_swiglu"]'
    project.configure(env='backend = "my_backend"\npreload = ["torch"]', more=fused)
    project.call("sh", "matrix.sbatch", "cpu", code=0, PATH=f"{TOOLS}:{project.environ['PATH']}")
    assert set(project.statuses("fused").values()) == {"passed", "unsupported"}
    assert [r["budget_used"] < 1 for r in project.results().values()] == [True] * 4


def test_the_audit_prints_what_its_page_shows(project):
    write_example(project, "tests/test_wide_softmax.py")
    output = project.call(TOOLS / "pytest", "-p", "kernelsuites.slack", code=0)
    (line,) = re.findall(r".* would also pass: .*\n", output)
    assert ("text", line) in BLOCKS


def test_kernel_test_prints_what_its_page_shows(project):
    write_example(project, "tests/test_norm.py")
    output = project.call(TOOLS / "pytest", "-k", "values-float32", code=1)
    (shown,) = (text for _, text in BLOCKS if "To keep the smallest case" in text)
    # A float32 sum's last digits depend on the CPU.
    shown, output = (re.sub(r"(\.\d{4})\d+", r"\1", text) for text in (shown, output))
    assert [line for line in shown.splitlines() if line not in output] == []


@pytest.mark.integration(essential=True)
def test_a_triton_project_gets_from_nothing_to_a_green_check(project, wheel):
    for name in ("my_kernels.py", "tests/test_add.py"):
        write_example(project, name)
    project.write("ci/kernelgrid.txt", f"kernelgrid @ {wheel.as_uri()}")
    project.kernelgrid("init")
    project.nox(code=1)
    (shown,) = (text for _, text in BLOCKS if text.startswith("add_kernel ("))
    assert shown.strip() in project.results("tests", "triton-cpu")["test_add"]["message"]

    mended = project.read("my_kernels.py").replace("(y + places)", "(y + places, inside)")
    project.write("my_kernels.py", mended)
    # The workflow's three steps. Under act it has no network, and so no Triton.
    project.write("plan.json", project.kernelgrid("plan", "--pools", "none", "--event", "push"))
    project.nox("--session", "triton-cpu", CI="true")
    assert "triton-cpu: 1 passed" in project.kernelgrid("report", "--plan", "plan.json")

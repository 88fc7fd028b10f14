"""Building and reusing environments, with real uv and wheels made on the spot."""

import signal
import subprocess
import sys

import pytest

from support.scratch import KERNELGRID, wait_until

pytestmark = pytest.mark.integration(essential=True)  # they mostly wait for uv and for builds


@pytest.fixture
def build(project):
    project.write("tests/test_a.py", "def test_a(): import kernelgrid")
    project.wheel("kgdemo", "1.0")
    project.environ["PIP_FIND_LINKS"] = str(project.folder / "wheels")

    def run(env=None, *arguments, code=0, **variables):
        if env is not None:
            project.configure(env=env)
        return project.kernelgrid("run", "cpu", *arguments, code=code, **variables)

    return run


def index(project, name, version, folder="index"):
    wheel = project.wheel(name, version, folder=f"{folder}/{name}")
    wheel.with_name("index.html").write_text(f'<a href="{wheel.name}">{wheel.name}</a>')
    return (project.folder / folder).as_uri()


def test_reused_until_something_changes(project, build):
    assert "building" in build('install = ["kgdemo"]')
    assert "reusing" in build('install = ["kgdemo"]\nenv = { A = "1" }')
    project.wheel("kgdemo", "2.0")
    assert "reusing" in build()
    assert project.column()["versions"]["kgdemo"] == "1.0"
    assert "building" in build(None, "--refresh")
    assert project.column()["versions"]["kgdemo"] == "2.0"
    assert "building" in build(CI="true")
    assert "building" in build(CI="true", UV_OFFLINE="1")
    assert "building" in build(PIP_EXTRA_INDEX_URL=index(project, "kgother", "1"))
    assert "building" in build("")
    assert "kgdemo" not in project.column()["versions"]
    assert "building" in build(f'python = "{sys.executable}"')


def test_a_changed_requirements_file_rebuilds(project, build):
    project.wheel("kgdemo", "2.0")
    project.write("pins/all.txt", "-r base.txt  # nested")
    for version in ("1.0", "2.0"):
        project.write("pins/base.txt", f"kgdemo=={version}")
        build('install = ["-r pins/all.txt"]')
        assert project.column()["versions"]["kgdemo"] == version


@pytest.mark.parametrize("entry", ["./lib", "kglocal @ file://ROOT/lib", "-r list.txt"])
def test_an_edit_to_an_installed_folder_is_seen(project, build, entry):
    project.write("list.txt", "./lib")
    project.write("lib/pyproject.toml", '[project]\nname = "kglocal"\nversion = "1"')
    project.write("tests/test_a.py", "import kglocal\ndef test_a(): assert kglocal.RIGHT")
    for right in (True, False):
        project.write("lib/kglocal.py", f"RIGHT = {right}")
        build(f'install = ["{entry.replace("ROOT", str(project.root))}"]', code=int(not right))
        assert project.statuses() == {"test_a": "passed" if right else "failed"}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_install_is_never_reused(project, build, number):
    project.write(
        "slow/pyproject.toml",
        '[build-system]\nrequires = []\nbuild-backend = "slow"\nbackend-path = ["."]',
    )
    begun = project.folder / "begun"
    project.write("slow/slow.py", f"import time\nopen('{begun}', 'w')\ntime.sleep(1000)")
    build('install = ["kgdemo"]')
    project.configure(env='install = ["kgdemo", { packages = ["./slow"] }]')
    process = project.start(*KERNELGRID, "run", "cpu")
    wait_until(begun.exists)
    process.send_signal(number)
    process.communicate(timeout=60)
    project.kernelgrid("report", code=1)
    assert project.column()["state"] == "interrupted"
    assert "building" in build('install = ["kgdemo"]')


def test_local_wheels_come_before_a_steps_index(project, build):
    vendor = index(project, "kgdemo", "2.0")
    for pin, version in (("kgdemo", "1.0"), ("kgdemo>=2", "2.0")):
        build(f'install = [{{ packages = ["{pin}"], index = "{vendor}" }}]')
        assert project.column()["versions"]["kgdemo"] == version


def test_a_local_wheel_wins_even_if_it_needs_others_from_an_index(project, build):
    project.wheel("kgtop", "1.0", requires=["iniconfig"])
    build(f'install = [{{ packages = ["kgtop"], index = "{index(project, "kgtop", "2.0")}" }}]')
    assert project.column()["versions"]["kgtop"] == "1.0"


@pytest.mark.parametrize(
    ("keys", "code", "reason"),
    [
        ('install = ["kgdemo>=9"]', "", "kgdemo>=9"),
        ('python = "/no/such/python"', "", "/no/such/python"),
        ("", "raise ImportError('a placeholder')", "import kgbad: ImportError: a placeholder"),
        ("", "import os; print('no driver'); os.abort()", "killed by SIGABRT\nno driver"),
        ("", "raise SystemExit(0)", "import kgbad: exited with code 0"),
        ('preload = ["kgbad"]', "import os; os.abort()", "import kgbad: crashed"),
        ('preload = ["kgbad"]', "1 / 0", "import kgbad: ZeroDivisionError"),
    ],
)
def test_a_failed_install_is_a_column_with_the_reason(project, build, keys, code, reason):
    project.wheel("kgbad", "1.0", code)
    if code:
        keys += '\ninstall = ["kgbad"]\nimports = ["kgbad"]'
    assert "install-failed" in build(keys, code=3, PIP_NO_INDEX="0" if code else "1")
    assert project.column()["state"] == "install-failed"
    assert reason in project.column()["reason"]


def test_bytecode_is_written_for_imports_only(project, build):
    build('install = ["kgdemo"]\nimports = ["kgdemo"]', PYTHONDONTWRITEBYTECODE="1")
    assert list(project.root.glob(".nox/cpu/lib/*/site-packages/__pycache__/kgdemo.*.pyc"))
    assert not (project.root / "tests/__pycache__").exists()


def test_the_environment_has_this_kernelgrid_and_none_of_its_neighbours(project, build):
    import kernelgrid

    project.write("../outside/stray.py")
    project.write(
        "tests/test_a.py",
        f"""
        import importlib.util, os, kernelgrid
        def test_a():
            assert os.path.samefile(kernelgrid.__file__, {kernelgrid.__file__!r})
            assert not any(map(importlib.util.find_spec, ["nox", "rich", "stray"]))
        """,
    )
    build("", PYTHONPATH=str(project.folder / "outside"))
    assert project.statuses() == {"test_a": "passed"}


@pytest.mark.parametrize("keys", ['install = ["pytest<5"]', 'python = "3.9"'])
def test_here_refuses_to_fill_the_column_of_another_version(project, build, keys):
    build(keys, "--here", code=3)
    assert project.column()["state"] == "mismatch"


@pytest.mark.parametrize(("python", "pytest_pin"), [("3.10", "==7.4.*"), ("3.13", "==8.*")])
def test_other_pythons_and_older_pytests(project, build, python, pytest_pin):
    found = subprocess.run(["uv", "python", "find", "--system", python], capture_output=True)
    if found.returncode:
        pytest.skip(f"Python {python} is not installed")
    project.write(
        "tests/test_a.py", "import os\ndef test_a(): os.abort()\ndef test_b(): return True"
    )
    project.configure(
        'pytest = ["tests"]\nworkers = 2', f'python = "{python}"\ninstall = ["pytest{pytest_pin}"]'
    )
    build(code=1)
    assert project.statuses() == {"test_a": "crashed", "test_b": "passed"}
    assert project.column()["versions"]["python"].startswith(python)


def test_the_project_root_does_not_stand_in_for_a_package(project, build):
    project.write("kgdemo.py", "VERSION = 'the checkout'")
    project.write("select.py", "raise SystemExit('not the standard library')")
    project.write("helper.py")
    project.write(
        "tests/test_a.py", "import helper, kgdemo\ndef test(): return kgdemo.VERSION == '1.0'"
    )
    project.configure(env='install = ["kgdemo"]')
    project.call("kernelgrid", "run", "cpu", code=0)
    project.write("sdk/README")
    project.configure(env='imports = ["sdk"]')
    assert "only a folder" in project.call("kernelgrid", "run", "cpu", code=3)

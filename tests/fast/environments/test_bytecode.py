"""Bytecode that a new environment borrows from others."""

import os
import py_compile
import subprocess
import sys
from pathlib import Path

import pytest

from kernelgrid.environments.bytecode import borrow_bytecode


def install(venv, sources):
    """As uv does it: each file is a link to its cache."""
    site = venv / "lib/python3/site-packages"
    for folder in ("demo", "demo-1.0.dist-info"):
        (site / folder).mkdir(parents=True)
    (venv / "bin").mkdir()
    (venv / "bin/python").symlink_to(sys.executable)
    for name, source in sources.items():
        os.link(source, site / "demo" / name)
    (site / "demo-1.0.dist-info/RECORD").write_text("".join(f"demo/{n},,\n" for n in sources))
    return site / "demo"


def test_only_bytecode_of_the_very_same_file_is_borrowed(tmp_path):
    shared, one, other = (tmp_path / name for name in ("shared", "one", "other"))
    shared.write_text("def f(): pass")
    for path, text in ((one, "SDK = 1"), (other, "SDK = 2")):  # Python could not tell them apart
        path.write_text(text)
        os.utime(path, (1000, 1000))
    old = install(tmp_path / "old", {"same.py": shared, "built.py": one})
    new = install(tmp_path / "new", {"same.py": shared, "built.py": other})
    compiled, _ = (Path(py_compile.compile(old / name)) for name in ("same.py", "built.py"))
    compiled.with_name(f"{compiled.stem}-pytest-9.0.pyc").touch()
    compiled.with_name(compiled.name.replace("same", "gone")).touch()

    borrow_bytecode(tmp_path / "new", [tmp_path / "absent", *tmp_path.iterdir()])

    code = "from demo import built, same; print(built.SDK, same.f.__code__.co_filename)"
    said = subprocess.check_output([sys.executable, "-Bc", code], cwd=new.parent, text=True)
    assert said == f"2 {new}/same.py\n"
    (borrowed,) = new.glob("__pycache__/*")
    assert borrowed.samefile(compiled)


@pytest.fixture
def pair(tmp_path):
    """The package in a lender, which has compiled both its modules, and in a new environment."""
    sources = {name: tmp_path / name for name in ("a.py", "b.py")}
    for source in sources.values():
        source.write_text("SDK = 1")
    old, new = (install(tmp_path / name, sources) for name in ("old", "new"))
    for name in sources:
        py_compile.compile(old / name, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    return old, new


def borrow(tmp_path):
    """Returns the modules that got bytecode."""
    borrow_bytecode(tmp_path / "new", [tmp_path / "old"])
    return sorted(path.name.partition(".")[0] for path in (tmp_path / "new").rglob("*.pyc"))


def value_in(package):
    code = "from demo import a; print(a.SDK)"
    return int(subprocess.check_output([sys.executable, "-Ec", code], cwd=package.parent))


DAMAGE = {
    "empty": lambda data: b"",
    "cut short": lambda data: data[:-10],
    "no code": lambda data: data[:16] + b"N",
    "another Python's": lambda data: b"\0\0" + data[2:],
    "never checked against its source": lambda data: data[:4] + b"\1" + data[5:],
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_unsound_bytecode_is_not_borrowed(pair, tmp_path, damage):
    old, new = pair
    (compiled,) = old.glob("__pycache__/a.*")
    compiled.write_bytes(damage(compiled.read_bytes()))
    assert borrow(tmp_path) == ["b"]
    assert value_in(new) == 1


def test_it_takes_no_room_and_an_edit_does_not_reach_the_lender(pair, tmp_path):
    old, new = pair
    assert borrow(tmp_path) == borrow(tmp_path) == ["a", "b"]
    assert [path.stat().st_nlink for path in new.glob("__pycache__/*")] == [2, 2]
    (new / "a.py").unlink()
    (new / "a.py").write_text("SDK = 22")
    assert (value_in(new), value_in(old)) == (22, 1)


@pytest.mark.parametrize("name", ["lib/python3", "lib/python3/site-packages/demo-1.0.dist-info"])
def test_another_python_or_release_lends_nothing(pair, tmp_path, name):
    path = tmp_path / "old" / name
    path.rename(path.with_name(path.name.replace("3", "4").replace("1", "2")))
    assert borrow(tmp_path) == []


@pytest.mark.parametrize("script", ["", "#!/bin/sh\nkill -KILL $$"], ids=["unusable", "killed"])
def test_it_does_no_harm_if_the_linking_process_fails(pair, tmp_path, script):
    python = tmp_path / "new/bin/python"
    python.unlink()
    python.write_text(script)
    python.chmod(0o755)
    assert borrow(tmp_path) == []
    assert value_in(pair[1]) == 1


def test_a_lender_that_cannot_be_read_is_passed_over(pair, tmp_path):
    borrow_bytecode(tmp_path / "new", [tmp_path / ("x" * 300), tmp_path / "a.py", tmp_path / "old"])
    assert len(list(pair[1].glob("__pycache__/*"))) == 2

"""Bytecode that a new environment borrows from others."""

import os
import py_compile
import subprocess
import sys
from pathlib import Path

from kernelgrid.environments.bytecode import borrow_bytecode


def install(venv, sources):
    """As uv does it: each file is a link to its cache."""
    site = venv / "lib/python3/site-packages"
    for folder in ("demo", "demo-1.0.dist-info"):
        (site / folder).mkdir(parents=True)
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

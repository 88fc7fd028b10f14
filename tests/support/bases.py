"""Real interpreters with packages of their own, for environments to be built on."""

import functools
import subprocess
import sys
from pathlib import Path

UV = [sys.executable, "-m", "uv"]
TORCH = "2.6.0+rocm6.4"  # which no index has


@functools.cache
def old_python(version="3.10"):
    """That version, if the machine has it."""
    found = subprocess.run([*UV, "python", "find", "--system", version], capture_output=True)
    in_pyenv = sorted(Path.home().glob(f".pyenv/versions/{version}.*/bin/python"))
    return str(in_pyenv[-1]) if in_pyenv else found.stdout.decode().strip()


def make_base(project, *wheels, folder="base"):
    """A virtual environment on Python 3.10 if possible, with just these wheels."""
    path = project.folder / folder
    python = old_python() or sys.executable
    subprocess.run([*UV, "venv", "-q", "--no-project", "--python", python, path], check=True)
    add_to(path, *wheels)
    return path


def add_to(base, *wheels):
    if wheels:
        install = ["pip", "install", "-q", "--no-deps", "--no-cache", "--python", base]
        subprocess.run([*UV, *install, *wheels], check=True)


def vendors_wheel(project, name, version, code="", requires=()):
    """One that is in no place where an install would look."""
    return project.wheel(name, version, code, folder="vendor", requires=requires)


def snapshot(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}

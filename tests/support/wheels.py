"""Wheels from which an environment builds without an index."""

import functools
import io
import py_compile
import tempfile
import zipfile
from importlib.metadata import distribution
from importlib.util import cache_from_source
from pathlib import Path

TEST_TOOLS = ["pytest", "pytest_xdist", "execnet", "iniconfig", "packaging", "pluggy", "pygments"]


def repack(name, folder):
    """Makes a wheel of a pure-Python package that is installed here."""
    (folder / f"{name}-{distribution(name).version}-py3-none-any.whl").write_bytes(_packed(name))


@functools.cache
def _packed(name):
    """With bytecode for the modules that are in use, which each environment would compile."""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as wheel:
        for file in distribution(name).files:
            if ".." in file.parts or file.suffix == ".pyc":
                continue
            wheel.writestr(str(file), file.read_binary())
            if file.suffix == ".py" and Path(cache_from_source(file.locate())).exists():
                wheel.writestr(cache_from_source(file), _compiled(file.locate()))
    return data.getvalue()


def _compiled(source):
    by_hash = py_compile.PycInvalidationMode.CHECKED_HASH  # an install changes a file's time
    with tempfile.TemporaryDirectory() as folder:
        return Path(
            py_compile.compile(source, f"{folder}/c", invalidation_mode=by_hash)
        ).read_bytes()

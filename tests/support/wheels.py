"""Wheels from which an environment builds without an index."""

import zipfile
from importlib.metadata import distribution

TEST_TOOLS = ["pytest", "pytest_xdist", "execnet", "iniconfig", "packaging", "pluggy", "pygments"]


def repack(name, folder):
    """Makes a wheel of a pure-Python package that is installed here."""
    package = distribution(name)
    with zipfile.ZipFile(folder / f"{name}-{package.version}-py3-none-any.whl", "w") as wheel:
        for file in package.files:
            if ".." not in file.parts and file.suffix != ".pyc":
                wheel.writestr(str(file), file.read_binary())

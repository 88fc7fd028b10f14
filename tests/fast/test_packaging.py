"""What the noxfile and the package declare."""

import tomllib

import nox.project

from support.scratch import REPOSITORY


def test_script_mode_installs_what_the_package_needs():
    packaged = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    script = nox.project.load_toml(REPOSITORY / "noxfile.py")
    assert script["dependencies"] == packaged["dependencies"]

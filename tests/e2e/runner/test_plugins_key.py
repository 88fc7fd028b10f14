"""An environment's `plugins`."""

import pytest

from kernelgrid.config.schema import Env
from kernelgrid.running.provenance import first_release_digest


@pytest.mark.parametrize("workers", [1, 2])
def test_a_plugin_is_inherited_and_loaded_before_any_conftest(project, workers):
    tables = """
    [envs._base]
    plugins = ["sdk_{version}"]
    [envs."sdk-{version}"]
    extends = "_base"
    versions = ["7"]
    """
    project.configure(f'pytest = ["tests"]\nworkers = {workers}', more=tables)
    project.write("sdk_7.py", "import pytest\n@pytest.fixture\ndef chip(): return 7")
    project.write("conftest.py", "import sys\nassert 'sdk_7' in sys.modules")
    project.write("tests/test_a.py", "def test_a(chip): assert chip == 7\ndef test_b(chip): pass")
    project.run(env="sdk-7")
    assert project.statuses(env="sdk-7") == {"test_a": "passed", "test_b": "passed"}


def test_a_missing_plugin_is_named(project):
    project.configure(env='plugins = ["not_there"]')
    project.write("tests/test_a.py", "def test_a(): pass")
    assert "No module named 'not_there'" in project.run(code=3)
    assert project.column()["state"] == "install-failed"


def test_a_plugin_is_the_name_of_a_module(project):
    project.configure(env='plugins = ["-p mine"]')
    assert "the name of a module" in project.run(code=2)


def test_plugins_are_part_of_the_setup(project):
    project.write("mine.py")
    project.write("tests/test_a.py", "def test_a(): pass\ndef test_b(): pass")
    project.configure()
    project.run()
    project.configure(env='plugins = ["mine"]')
    project.run("--", "-k", "not test_b")
    assert project.statuses() == {"test_a": "passed"}


def test_no_setup_of_the_first_release_had_plugins():
    without, with_one = (first_release_digest(Env(plugins=p), {}, []) for p in ([], ["mine"]))
    assert with_one != without

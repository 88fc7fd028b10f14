"""Reading tracebacks, and cutting them to the user's frames."""

import pytest

from kernelgrid.base.source_files import in_project, is_library
from kernelgrid.model.tracebacks import cut, frames

PYTEST = """\
    def test_x():
>       kernel()

tests/test_a.py:4:
_ _ _ _ _ _ _ _ _ _ _ _
my kernels/k.py:3: in kernel
    return launch(x)
/env/site-packages/torch/a.py:10: in launch
    hidden()
_ _ _ _ _ _ _ _ _ _ _ _

x = 'hidden'

    def hidden():
>       raise KeyError("a.py:1: in b")
E       KeyError: the reason

/env/site-packages/torch/b.py:20: KeyError"""
PYTHON = """\
Traceback (most recent call last):
  File "tests/test_a.py", line 4, in test_x
    kernel()
  File "my kernels/k.py", line 3, in kernel
    return launch(x)
  File "/env/site-packages/torch/a.py", line 10, in launch
    hidden()
  File "/env/site-packages/torch/b.py", line 20, in hidden
KeyError: the reason"""


def is_users(file):
    return not is_library(file)


@pytest.mark.parametrize("text", [PYTEST, PYTHON])
def test_libraries_frames_give_way_to_one_line(text):
    assert list(map(str, frames(text)))[2:] == ["my kernels/k.py:3", "tests/test_a.py:4"]
    short = cut(text, is_users)
    assert "hidden" not in short
    for kept in ("kernel()", "return launch(x)", "[2 frames in libraries, to torch/b.py:20]"):
        assert kept in short
    assert short.endswith("KeyError: the reason")


def test_a_chain_of_exceptions_keeps_its_link():
    link = "During handling of the above exception, another exception occurred:"
    last_frame = PYTEST.rpartition("_ _\n")[2]
    assert link in cut(f"{PYTEST}\n\n{link}\n{last_frame}", is_users)


@pytest.mark.parametrize("text", [PYTEST, PYTHON, "no frame\n\n  at all"])
def test_without_a_frame_of_the_users_it_stays_whole(text):
    assert cut(text, lambda file: False) == text


def test_an_installed_copy_of_the_projects_file_stands_for_its_source(tmp_path):
    for name in ("src/mine/k.py", ".venv/site-packages/torch/k.py"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    assert in_project("/env/site-packages/mine/k.py", tmp_path) == "src/mine/k.py"
    assert in_project(f"{tmp_path}/src/mine/k.py", tmp_path) == "src/mine/k.py"
    assert in_project(f"{tmp_path}/.venv/site-packages/torch/k.py", tmp_path) == ""
    assert in_project(__file__, tmp_path) == ""

"""A text that is made in a child is the same text, whatever becomes of the child."""

import subprocess
import sys
import textwrap

import pytest

# Each case has a process of its own, since no process with threads forks.
PRELUDE = """
import os, signal, sys, threading, time
from pathlib import Path
from kernelgrid.base.second_core import made_meanwhile

os.sched_getaffinity = lambda pid: {0, 1}
PARENT, FOLDER = os.getpid(), Path("out")
PIECES = ["a\\r\\n", "", "\\ud800 na\\u00efve\\r", "x" * 3_000_000]

def text(in_the_child=lambda: None):
    yield from PIECES
    if os.getpid() != PARENT:
        in_the_child()
    yield "by the parent" if os.getpid() == PARENT else "by the child"

def read(text):
    with made_meanwhile(text, FOLDER) as made:
        pieces = list(made)
    whole, start = "".join(pieces), "".join(PIECES)
    assert whole.startswith(start)
    print(whole.removeprefix(start))
    return pieces

def assert_nothing_is_left():
    assert not list(FOLDER.glob("*"))
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return
    raise AssertionError("a child is left")
"""


@pytest.fixture
def run(tmp_path):
    def run_it(code, exit_code=0):
        script = f"{PRELUDE}{textwrap.dedent(code)}\nassert_nothing_is_left()"
        # The pipes stay open for as long as any child lives.
        done = subprocess.run(
            [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, timeout=60
        )
        assert (done.returncode, done.stderr) == (exit_code, "")
        return done.stdout.splitlines()

    return run_it


def test_the_child_makes_it_and_it_comes_back_in_small_pieces(run):
    assert run("assert max(map(len, read(text()))) < 1_000_000") == ["by the child"]


def test_two_texts_in_one_folder_stay_apart(run):
    code = """
    with made_meanwhile(iter("one"), FOLDER) as one, made_meanwhile(iter("two"), FOLDER) as two:
        print("".join(two), "".join(one))
    """
    assert run(code) == ["two one"]


@pytest.mark.parametrize(
    "fate",
    [
        "os.kill(os.getpid(), signal.SIGKILL)",
        "os.kill(os.getpid(), signal.SIGINT) or time.sleep(60)",
        "sys.exit(0)",
        "1 / 0",
    ],
)
def test_what_a_dead_child_wrote_is_not_used(run, fate):
    assert run(f"read(text(lambda: {fate}))") == ["by the parent"]


@pytest.mark.parametrize(
    "obstacle",
    [
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))",
        "FOLDER.touch()",
        "signal.signal(signal.SIGCHLD, signal.SIG_IGN)",
        "threading.Thread(target=time.sleep, args=[60], daemon=True).start()",
        "os.sched_getaffinity = lambda pid: {0}",
        "def refuse(): raise BlockingIOError\nos.fork = refuse",
        "def refuse(): raise RuntimeError('no fork at shutdown')\nos.fork = refuse",
    ],
)
def test_the_parent_makes_it_where_a_child_cannot(run, obstacle):
    assert run(f"{obstacle}\nread(text())") == ["by the parent"]


def test_an_error_in_making_it_is_raised_once_in_the_parent(run):
    code = """
    import atexit
    atexit.register(print, "cleaned up")
    try:
        read(str(1 / number) for number in (1, 0))
    except ZeroDivisionError:
        print("raised")
    """
    assert run(code) == ["raised", "cleaned up"]


def test_a_child_whose_text_is_not_read_is_ended(run):
    assert run("with made_meanwhile(text(signal.pause), FOLDER): print('left')") == ["left"]


def test_the_child_ends_when_its_parent_is_killed(run):
    code = """
    def endless():
        while True:
            yield time.sleep(0.01) or ""

    with made_meanwhile(endless(), FOLDER):
        os.kill(PARENT, signal.SIGKILL)
    """
    assert run(code, exit_code=-9) == []

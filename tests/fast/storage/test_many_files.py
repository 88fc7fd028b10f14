"""Files that workers have read give what they give when they are read here."""

import subprocess
import sys

import pytest

from kernelgrid.storage.junit_writer import merged
from support.records import column, passed, proven

# In a process of its own, since one with threads, as xdist's workers have, never forks.
SCRIPT = """
import atexit, multiprocessing, os, signal, sys, threading
from pathlib import Path
from kernelgrid.storage import many_files

sources = [(path, path.stem) for path in sorted(Path().glob("*.xml"))] + [(Path("gone"), "gone")]
expected = many_files.read_files(sources)
parent, read_file, read_here = os.getpid(), many_files.read_file, []

def watched(path, env):
    read_here.append(path)
    if sys.argv[1] == "killed" and os.getpid() != parent and env == "c":
        os.kill(os.getpid(), 9)
    return read_file(path, env)

def fork(real=os.fork):
    if len(multiprocessing.active_children()) == {"no-fork": 0, "one-fork": 1}.get(sys.argv[1]):
        raise BlockingIOError
    return real()

many_files.read_file, many_files._WORTH_TWO_PROCESSES = watched, 1
os.fork, os.sched_getaffinity = fork, lambda pid: {0, 1}

def check():
    found = many_files.read_files(sources)
    assert repr(found) == repr(expected)
    (one,), (other,) = (reading[0].suites["tests"] for reading in found[:2])
    assert one is other
    print("here" if read_here else "in workers", threading.active_count())

if sys.argv[1] == "no-sigchld":
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
if sys.argv[1] == "at-exit":
    atexit.register(check)
else:
    check()
"""


@pytest.mark.parametrize(
    ("mishap", "where"),
    [
        *((mishap, "in workers") for mishap in ("none", "no-sigchld")),
        *((mishap, "here") for mishap in ("killed", "no-fork", "one-fork", "at-exit")),
    ],
)
def test_the_records_are_the_same_whatever_befalls_the_workers(tmp_path, mishap, where):
    tests = {"a": "failed", "b": proven("kernel"), "c": passed(microseconds=3), "d": "passed"}
    files = {
        "a": '<testsuite><testcase classname="x" name="y" file="x.py" line="1"/></testsuite>',
        "b": '<testsuite><testcase classname="x" name="y"><failure/></testcase></testsuite>',
        "c": "".join(merged([column("gpu", tests, evidence="device")])),
        "d": "<coverage/>",
        "e": "no XML",
    }
    for name, text in files.items():
        (tmp_path / f"{name}.xml").write_text(text)
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, mishap],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.stderr, done.stdout) == ("", f"{where} 1\n")

"""Follows docs/tutorial.md as a reader would, with the page's own files, edits and commands.

A `python` block is a file, named in its first line. A `diff` block edits the file that its first
line names. A `console` block has commands, each with lines that it must print in that order, and
`...` for what is left out. An `sh` block is for the reader alone, since it needs a clone or GitHub.
"""

import re
import sys
from pathlib import Path

import pytest

from support.scratch import REPOSITORY

BLOCKS = re.findall(r"(?ms)^```(\w*)\n(.*?)^```", (REPOSITORY / "docs/tutorial.md").read_text())


def write_file(project, block):
    project.write(block.splitlines()[0].removeprefix("# "), block)


def edit_file(project, block):
    header, body = block.split("\n", 1)
    name = header.removeprefix("# ")
    for hunk in body.split(" ...\n"):
        lines = hunk.splitlines()
        old, new = ("\n".join(one[1:] for one in lines if one[0] != sign) for sign in "+-")
        assert project.read(name).count(old) == 1
        project.write(name, project.read(name).replace(old, new))


def run_commands(project, block):
    path = f"{Path(sys.executable).parent}:{project.environ['PATH']}"
    for step in re.split(r"(?m)^\$ ", block)[1:]:
        command, *shown = step.splitlines()
        fails = any(line.startswith("Not all is well") for line in shown)
        output = project.call("sh", "-c", command, code=1 if fails else 0, PATH=path)
        assert "leaked" not in output  # which Triton says of what is never torn down
        printed = map(plain, output.splitlines())
        for line in map(plain, shown):
            # `in` uses up the lines that it has passed, so the order counts.
            assert line in ("", "...") or line in printed, f"{line!r} is not in:\n{output}"


def plain(line):
    """Without padding, and without the last digits of a float32, which depend on the CPU."""
    return re.sub(r"(\.\d{4})\d+", r"\1", " ".join(line.split()))


@pytest.mark.integration(essential=True)
def test_each_step_prints_what_the_page_shows(project):
    (project.root / "noxfile.py").unlink()  # the reader starts in an empty folder
    steps = {"python": write_file, "diff": edit_file, "console": run_commands}
    for kind, block in BLOCKS:
        if kind != "sh":
            steps[kind](project, block)
    assert set(project.statuses("tests", "triton-3.9").values()) == {"passed"}
    assert set(project.statuses("tests", "triton-3.8").values()) == {"passed", "xfailed"}

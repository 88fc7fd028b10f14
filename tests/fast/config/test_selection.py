"""What `on` and `paths` select."""

import pytest

from kernelgrid.config import project as config
from kernelgrid.config.selection import Occasion, left_out, touches

MATRIX = """
[suites.kernels]
pytest = []
paths = ["csrc/**"]
[suites.python]
pytest = []
paths = ["**/*.py"]
[envs.cpu]
[envs.gpu]
on = ["schedule", "label:Needs GPU"]
paths = "csrc"
"""


@pytest.mark.parametrize(
    ("patterns", "touched", "untouched"),
    [
        (["csrc/**"], ["csrc/a.cu", "csrc/a/b.h", "csrc/.x"], ["csrc2/a", "x/csrc/a"]),
        (["csrc"], ["csrc", "csrc/a/b.h"], ["csrc2/a"]),
        (["./csrc/"], ["csrc/a"], ["a"]),
        (["*.py"], ["a.py"], ["a/b.py", "a.pyc", "axpy"]),
        (["**/*.py"], ["a.py", "a/b/c.py", "new\nline/a.py"], ["a.cu"]),
        (["**.py"], ["a.py", "a/b.py"], ["a.cu"]),
        (["a/**/b"], ["a/b", "a/x/y/b"], ["a/xb"]),
        (["a?.[ch]"], ["a1.c", "a2.h"], ["a/.c", "a1.o"]),
        (["sm[!0-8]0", "[^]"], ["sm90", "^"], ["sm80", "sm/0", "x"]),
        (["c++/(a)[", "[z-a]"], ["c++/(a)[", "m"], ["cc/a"]),
        (["csrc", "!**/*.md", "csrc/spec.md"], ["csrc/a", "csrc/spec.md"], ["csrc/a.md", "b"]),
        (["!docs", "!*.md"], ["a.py", "b/a.md"], ["docs/a", "README.md"]),
        (["3rd/ck/include/**"], ["3rd/ck"], ["3rd/other"]),
        (["../lib/**"], ["../lib/a"], ["lib/a"]),
    ],
)
def test_patterns(patterns, touched, untouched):
    assert [path for path in touched + untouched if touches([path], patterns)] == touched


@pytest.mark.parametrize(
    ("occasion", "cpu", "gpu"),
    [
        (Occasion(), "", ""),
        (Occasion("schedule"), "", ""),
        (Occasion("push"), "", "all"),
        (Occasion("pull_request", ["gpu"]), "", "all"),
        (Occasion("pull_request", ["bug", "needs gpu"]), "", ""),
        (Occasion("pull_request", ["Needs GPU"], ["a.py"]), "kernels", "all"),
        (Occasion(changed=["csrc/a.cu"]), "python", "python"),
        (Occasion(changed=["csrc/a.py"]), "", ""),
        (Occasion(changed=[]), "all", "all"),
    ],
)
def test_what_is_left_out(tmp_path, occasion, cpu, gpu):
    (tmp_path / "matrix.toml").write_text(MATRIX)
    project = config.load(tmp_path / "matrix.toml", tmp_path)
    found = [left_out(project, name, occasion) for name in ("cpu", "gpu")]
    assert ["all" if one.reason else " ".join(one.suites) for one in found] == [cpu, gpu]

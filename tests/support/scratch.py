"""A user's project in a temporary folder, driven through the real commands."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import textwrap
import time
import zipfile
from collections import Counter
from pathlib import Path

import junitparser

from kernelgrid.storage.junit_writer import document, suite_names
from support import warm

REPOSITORY = Path(__file__).parents[2]
RELEASED = REPOSITORY / "tests/released/1"
KERNELGRID = [sys.executable, "-m", "kernelgrid"]
NOX = [sys.executable, "-m", "nox"]
# `--here` would load the plugins of our own tools, which take half of each pytest's time.
ONLY_XDIST = {
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    "PYTEST_PLUGINS": "xdist.plugin,xdist.looponfail",
}
PATIENCE = 600  # seconds for one command
TRACEBACK = "Traceback (most recent call last)"


def released_matrix():
    """The first release's matrix.json, with its one wrong value corrected."""
    matrix = json.loads((RELEASED / "reports/matrix.json").read_text())
    for tests in matrix["results"].values():
        for outcome in (one["sdk-2.0"] for one in tests.values() if "sdk-2.0" in one):
            if "run" in outcome and "rerun" in outcome:
                outcome["rerun"] = outcome["rerun"].replace(" -k float32", "")  # which ran nothing
    return matrix


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


def has_own_traceback(output):
    """Whether kernelgrid itself crashed, as opposed to showing how a user's code did."""
    for margin, body in re.findall(rf"(?m)^(.*){re.escape(TRACEBACK)}:\n((?:\1 .*\n)+)", output):
        ours = ["/kernelgrid/" in path for path in re.findall(r'File "(.*?)", line', body)]
        is_uncaught = not margin  # one that is quoted has a margin, and may pass through the runner
        if any(ours if is_uncaught else ours[-1:]):
            return True
    return False


def _checked(output, code, expected):
    assert code == expected, output
    assert TRACEBACK not in output or code == 1, output
    assert not has_own_traceback(output), output  # Python also exits with 1 when it crashes
    return output


class Scratch:
    has_all_plugins = False

    def __init__(self, folder, environ):
        self.folder = folder
        self.root = folder / "project"
        self.root.mkdir()
        self.environ = environ | {
            "SCRATCH": str(folder),
            "KERNELGRID_LOCK_DIR": str(folder / "locks"),
            "KERNELGRID_SYSROOT": str(folder / "sysroot"),
        }
        self.write("noxfile.py", "import kernelgrid.sessions\nkernelgrid.sessions.register()")

    def write(self, name, text=""):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def configure(self, suite='pytest = ["tests"]\nworkers = 1', env="", more=""):
        """One suite, `unit`, in one environment, `cpu`."""
        parts = ["[suites.unit]", suite, "[envs.cpu]", env, more]
        self.write("ci/matrix.toml", "\n".join(map(textwrap.dedent, parts)))

    def store(self, *columns, name="results.xml"):
        """Writes columns as kernelgrid's own XML."""
        suites = [(column, suite) for column in columns for suite in suite_names(column)]
        return self.write(name, "".join(document(suites)))

    def read(self, name):
        return (self.root / name).read_text()

    def start(self, *command, **variables):
        return subprocess.Popen(
            command,
            cwd=self.root,
            env=self.environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def call(self, *command, code, **variables):
        """Runs a command, checks its exit code, and returns what it printed."""
        process = self.start(*command, **variables)
        output = process.communicate(timeout=PATIENCE)[0]
        return _checked(output, process.returncode, code)

    def commit(self, folder="."):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for step in (["init"], ["add", "--all"], [*identity, "commit", "--message", "test"]):
            self.call("git", "-C", str(folder), *step, code=0)

    def kernelgrid(self, *arguments, code=0, **variables):
        """As `call`, but without the wait for kernelgrid's imports."""
        environ, log = self.environ | variables, self.folder / "printed"
        if not warm.can_serve(environ):
            return self.call(*KERNELGRID, *arguments, code=code, **variables)
        ended_with = warm.kernelgrid(arguments, self.root, environ, log, PATIENCE)
        return _checked(log.read_text(), ended_with, code)

    def run(self, *arguments, env="cpu", code=0, **variables):
        variables = variables if self.has_all_plugins else ONLY_XDIST | variables
        return self.kernelgrid("run", env, "--here", *arguments, code=code, **variables)

    def nox(self, *arguments, code=0, **variables):
        return self.call(*NOX, *arguments, code=code, **variables)

    @property
    def matrix(self):
        for path in self.root.glob("reports/**/*.xml"):
            junitparser.JUnitXml.fromfile(str(path))  # someone else's reader accepts every file
        return json.loads((self.root / "reports/matrix.json").read_text())

    def column(self, env="cpu"):
        return self.matrix["envs"][env]

    def results(self, suite="unit", env="cpu"):
        """By the last part of each test's id; or by all of it, where tests share that part."""
        tests = self.matrix["results"].get(suite, {})
        names = {test: test.split("::")[-1] for test, cells in tests.items() if env in cells}
        counts = Counter(names.values())
        return {
            name if counts[name] == 1 else test: tests[test][env] for test, name in names.items()
        }

    def statuses(self, suite="unit", env="cpu"):
        return {test: result["status"] for test, result in self.results(suite, env).items()}

    def xml(self, suite="unit", env="cpu"):
        return (self.root / f"reports/{env}/{suite}.xml").read_text()

    def wheel(self, name, version, code="", folder="wheels", requires=()):
        path = self.folder / folder / f"{name}-{version}-py3-none-any.whl"
        path.parent.mkdir(parents=True, exist_ok=True)
        info = f"{name}-{version}.dist-info"
        needs = "".join(f"Requires-Dist: {requirement}\n" for requirement in requires)
        with zipfile.ZipFile(path, "w") as wheel:
            if code is not None:
                wheel.writestr(f"{name}.py", f"VERSION = {version!r}\n{code}")
            wheel.writestr(
                f"{info}/METADATA",
                f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}",
            )
            wheel.writestr(
                f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
            )
            wheel.writestr(f"{info}/RECORD", "")
        return path

    def processes(self):
        """Every live process that descends from a command of this project."""
        mark = f"SCRATCH={self.folder}\0".encode()
        found = []
        for path in Path("/proc").glob("[0-9]*/environ"):
            with contextlib.suppress(OSError):
                if mark in path.read_bytes():
                    found.append(int(path.parent.name))
        return found

    def command_of(self, pid):
        with contextlib.suppress(OSError):
            return Path(f"/proc/{pid}/cmdline").read_text().replace("\0", " ")
        return ""

    def end_leftovers(self):
        with contextlib.suppress(AssertionError):
            wait_until(lambda: not self.processes(), seconds=5)
        leftovers = {pid: self.command_of(pid) for pid in self.processes()}
        for pid in leftovers:
            os.kill(pid, signal.SIGKILL)
        return list(leftovers.values())

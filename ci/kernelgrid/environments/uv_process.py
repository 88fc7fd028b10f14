"""Runs uv, and says how it went in uv's own words."""

from __future__ import annotations

import functools
import re
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import uv

from kernelgrid.base.processes import die_with_parent, kill
from kernelgrid.base.redact import Redactor
from kernelgrid.base.text import MESSAGE_CAP, clip
from kernelgrid.base.verbose import explain

# uv leaves a build running when it is killed, so a shell ends its whole group.
_WITH_ITS_CHILDREN = ("/bin/sh", "-c", 'trap "kill -KILL 0" TERM; "$@" & wait $!', "sh")


@dataclass(frozen=True)
class Outcome:
    output: str
    error: str  # empty if it succeeded
    warnings: list[str]


class Uv:
    def __init__(self, root: Path, redactor: Redactor) -> None:
        self._root = root
        self.redactor = redactor

    def run(self, arguments: Sequence[str], variables: Mapping[str, str]) -> Outcome:
        explain(self.redactor.mask(f"running uv {shlex.join(arguments)}"))
        command = [uv.find_uv_bin(), "--color=never", *arguments]
        code, output = run_with_its_children(command, self._root, variables)
        if code == 0:
            warnings = re.findall(r"(?m)^warning: .*", output)
            return Outcome(output, "", [self.redactor.mask(warning) for warning in warnings])
        error = clip(_without_progress(output), MESSAGE_CAP, self.redactor)
        error = error or f"uv exited with {code}"
        explain(f"that failed: {error}")
        return Outcome(output, error, [])


def run_with_its_children(
    command: Sequence[str], folder: Path, variables: Mapping[str, str]
) -> tuple[int, str]:
    """Return a command's exit code and output. All that it has started ends with it."""
    # Not a pipe, which a child in the background would hold open.
    with (
        tempfile.TemporaryFile("w+", errors="replace") as output,
        subprocess.Popen(
            [*_WITH_ITS_CHILDREN, *command],
            cwd=folder,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            preexec_fn=functools.partial(die_with_parent, signal.SIGTERM),
        ) as process,
    ):
        try:
            code = process.wait()
        finally:
            kill(-process.pid)
        output.seek(0)
        return code, output.read().strip()


def _without_progress(output: str) -> str:
    verbs = "Using|Resolved|Prepared|Building|Built|Download(ing|ed)|Updat(ing|ed)"
    return re.sub(rf"\A( *({verbs}) .*\n)+", "", output)

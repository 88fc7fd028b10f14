"""Finds Docker or Podman, and runs one container with it."""

from __future__ import annotations

import collections
import contextlib
import functools
import secrets
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from kernelgrid.base.processes import die_with_parent
from kernelgrid.base.redact import Redactor
from kernelgrid.base.verbose import explain
from kernelgrid.model.words import CannotRun, State

ENGINE_VARIABLE = "KERNELGRID_ENGINE"
_GRACE = 45  # seconds for an interrupted run to store its results
_PATIENCE = 30  # seconds for a command that should answer at once


@dataclass(frozen=True)
class Ending:
    code: int
    complaint: str  # the last lines of stderr


class ContainerEngine:
    """`variables` are those of the engine's client, from which --env=NAME takes a value."""

    def __init__(self, root: Path, variables: Mapping[str, str], redactor: Redactor) -> None:
        self._root = root
        self._variables = variables
        self._redactor = redactor
        self.program = find_engine(variables)

    @functools.cached_property
    def is_podman(self) -> bool:
        """On some systems, `docker` is Podman under another name."""
        return "podman" in self._briefly("--version").lower()

    def run(self, options: Sequence[str], image: str, command: Sequence[str]) -> Ending:
        """Run `command` in a new container, which is gone afterwards, whatever happens."""
        name = f"kernelgrid-{secrets.token_hex(6)}"
        # An image's own entry point may start a server, or drop its arguments.
        ours = ["--rm", f"--name={name}", f"--entrypoint={command[0]}"]
        words = [self.program, "run", *options, *ours, image, *command[1:]]
        explain(self._redactor.mask(f"running {shlex.join(words)}"))
        with subprocess.Popen(
            words,
            cwd=self._root,
            env=self._variables,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            errors="replace",
            start_new_session=True,  # so that Ctrl-C reaches the container once, through us
            preexec_fn=functools.partial(die_with_parent, signal.SIGTERM),
        ) as client:
            try:
                complaint = self._relay(client)
            except BaseException:
                self._stop(client, name)
                raise
        if client.returncode < 0:  # a container outlives its client
            self._briefly("rm", "--force", name)
        return Ending(client.returncode, complaint)

    def _relay(self, client: subprocess.Popen[str]) -> str:
        assert client.stderr
        last: collections.deque[str] = collections.deque(maxlen=10)
        for line in map(self._redactor.mask, client.stderr):
            print(line, end="", file=sys.stderr, flush=True)
            last.append(line)
        return "".join(last).strip()

    def _stop(self, client: subprocess.Popen[str], name: str) -> None:
        client.terminate()  # which the client passes on
        try:
            client.communicate(timeout=_GRACE)
        except subprocess.TimeoutExpired:
            client.kill()
        self._briefly("rm", "--force", name)

    def _briefly(self, *arguments: str) -> str:
        """Return what a command prints. If the engine is broken, `run` says how."""
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            return subprocess.run(
                [self.program, *arguments],
                env=self._variables,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                timeout=_PATIENCE,
            ).stdout
        return ""


def find_engine(variables: Mapping[str, str]) -> str:
    chosen = variables.get(ENGINE_VARIABLE)
    for name in [chosen] if chosen else ["docker", "podman"]:
        if program := shutil.which(name, path=variables.get("PATH")):
            return str(Path(program).absolute())
    if chosen:
        reason = f"{ENGINE_VARIABLE} is {chosen}, and there is no such program"
    else:
        reason = (
            "'container' needs docker or podman, and neither is on the PATH. "
            "If this is the image already, set KERNELGRID_CONTAINER to its name."
        )
    raise CannotRun(State.INSTALL_FAILED, reason)

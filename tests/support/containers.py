"""Puts the double of Docker or Podman in a project's reach, and keeps the real ones out of it."""

import json
import os
import shlex
import sys

from support import machines

IMAGE = "vendor/pytorch:1"


def engine(project, kind="docker", name="", **image):
    """`image` has the variables of IMAGE."""
    words = [sys.executable, machines.DOUBLES / "container_engine.py", kind, project.folder]
    machines.tool(project, name or kind, f'exec {shlex.join(map(str, words))} "$@"')
    project.environ["KERNELGRID_ENGINE"] = str(project.folder / "bin" / (name or kind))
    variables = {"PATH": os.environ["PATH"], "HOME": os.environ["HOME"], **image}
    machines.put(project.folder, "images.json", json.dumps({IMAGE: variables}))


def calls(project):
    log = project.folder / "calls.jsonl"
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []

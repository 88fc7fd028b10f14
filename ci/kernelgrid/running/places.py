"""Decides where a session runs: in this process, or in a container that it starts."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from kernelgrid.config.project import Project
from kernelgrid.environments.container_options import INSIDE_VARIABLE
from kernelgrid.environments.containers.ownership import acting_for_owner
from kernelgrid.running.listener import Listener
from kernelgrid.running.on_host import ContainerSession, written_by
from kernelgrid.running.request import Request
from kernelgrid.running.run import Session


@contextlib.contextmanager
def session_for(
    project: Project, request: Request, listener: Listener
) -> Iterator[Session | ContainerSession]:
    if os.environ.get(INSIDE_VARIABLE):
        # On GitHub, root has made the checkout too. Only its top folder is the runner's.
        workspace = Path(os.environ.get("GITHUB_WORKSPACE") or project.root)
        checkout = workspace if project.root.is_relative_to(workspace) else project.root
        with acting_for_owner(checkout, [checkout, *written_by(project, request)]):
            yield Session(project, request, listener)
    elif project.env(request.env).container and not request.here:
        yield ContainerSession(project, request, listener)
    else:
        yield Session(project, request, listener)

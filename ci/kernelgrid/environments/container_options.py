"""The options that a container needs, on GitHub Actions and on any other machine."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence

from kernelgrid.config.schema import Env
from kernelgrid.hardware import VENDORS
from kernelgrid.hardware.locks import DEVICE_LOCKS
from kernelgrid.hardware.probing import Engine
from kernelgrid.model.words import CannotRun, State

# Holds the image's name inside its container, so that no second one is started there.
INSIDE_VARIABLE = "KERNELGRID_CONTAINER"


def container_options(
    env: Env, *, is_podman: bool = False, nodes: Sequence[str] = (), locks: str = DEVICE_LOCKS
) -> list[str]:
    """List the vendor's options, ours, and last the user's own.

    `nodes` has the names in the host's /dev, and `locks` is its folder of device locks. The
    defaults suit a host that cannot be asked.
    """
    assert env.container
    own = " ".join(env.container.options)
    options = [f"--env={INSIDE_VARIABLE}={env.container.image}"]
    if env.vendor:
        options += VENDORS[env.vendor].container_options(Engine(is_podman, nodes, own))
        if not mounts_at(locks, env.container.options):
            options.append(f"--volume={locks}:{locks}")
    return [*options, *env.container.options]


def job_container(env: Env) -> dict[str, str] | None:
    """The value of a GitHub job's `container`, or None for a job that needs none."""
    if not env.container:
        return None
    # The runner splits this text as .NET does: only double quotes keep a word together.
    options = subprocess.list2cmdline(_without_refused(container_options(env)))
    return {"image": env.container.image, "options": options}


def _without_refused(options: Sequence[str]) -> Iterator[str]:
    """GitHub's runner gives a job its own network and entry point, and fails with a second."""
    words = iter(options)
    for word in words:
        name, equals, _ = word.partition("=")
        if name not in ("--network", "--net", "--entrypoint"):
            yield word
        elif not equals:
            next(words, None)


def mounts_at(target: str, options: Sequence[str]) -> bool:
    """Whether the user mounts something there already. An engine refuses a second mount."""
    pattern = rf"(:|\b(dst|destination|target)=){re.escape(target)}/?([:,]|$)"
    return any(re.search(pattern, word) for word in options)


def check_image(env: Env, environ: Mapping[str, str]) -> None:
    """A column that is named for one image must not be filled in another."""
    image = environ.get(INSIDE_VARIABLE)
    if env.container and image and image != env.container.image:
        reason = f"the image {env.container.image} is declared, but {INSIDE_VARIABLE} is {image}"
        raise CannotRun(State.MISMATCH, reason)

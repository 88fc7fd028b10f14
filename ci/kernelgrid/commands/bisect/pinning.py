"""Changes an environment's steps, so that they install one release of a package."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from kernelgrid.base.files import write_all
from kernelgrid.config.schema import Env, Step, requirement
from kernelgrid.environments.arguments import words_of
from kernelgrid.environments.declarations import Declarations, named
from kernelgrid.environments.installer import ADDS_PACKAGES
from kernelgrid.environments.pip_settings import PipSettings

_BINDS = ("-c", "--override", "--require-hashes")


def declarations(env: Env, root: Path) -> list[Declarations]:
    """An environment with no step has an empty one, which looks in the usual places."""
    files = PipSettings(os.environ).files
    steps = env.install or [Step.model_construct(packages=[])]
    return [Declarations(step, root, files) for step in steps]


def pinned(
    env: Env, root: Path, name: str, version: str, offering: Sequence[int], scratch: Path
) -> Env:
    """`offering` has the numbers of the steps that can find this release.

    From the first of those on, the release overrides whatever asks for the package. So what a
    later step compiles, it compiles against that release.
    """
    declared = declarations(env, root)
    asked = [one for step in declared for one in named(name, step.requirements)]
    extras = ",".join(sorted({extra for one in asked for extra in one.extras}))
    pin = f"{name}[{extras}]=={version}" if extras else f"{name}=={version}"
    overrides = scratch / f"{name}-{version}.txt"
    write_all({overrides: f"{pin}\n"})

    steps = []
    for number, step in enumerate(declared[: len(env.install)]):
        if number < offering[0]:
            steps.append(step.step)
        elif _is_bound(step, name):
            finder = step if number in offering else declared[offering[-1]]
            steps += [step.step, _alone(finder, pin)]
        else:
            steps.append(_overridden(step, name, pin, overrides))
    if not asked:  # it may come from a base, or only with pytest
        steps.append(_alone(declared[offering[-1]], pin))
    return env.model_copy(update={"install": steps, "unchecked": [*env.unchecked, name]})


def _is_bound(step: Declarations, name: str) -> bool:
    """Whether the step has a pin that uv lets no override undo."""
    return bool(named(name, [*step.constraints, *step.overrides])) or step.has("--require-hashes")


def _overridden(declared: Declarations, name: str, pin: str, overrides: Path) -> Step:
    step = declared.step
    packages = [
        pin if (one := requirement(package)) and named(name, [one]) else package
        for package in step.packages
    ]
    files = [overrides.as_uri()]  # uv would split a path at its spaces
    if not declared.has("--override"):  # the option takes the place of the variable
        files += (os.environ | step.env).get("UV_OVERRIDE", "").split()
    args = [*step.args, *(f"--override={file}" for file in files)]
    return step.model_copy(update={"packages": packages, "args": args})


def _alone(declared: Declarations, pin: str) -> Step:
    """A step that looks where this one does, and installs just the release."""
    step = declared.step
    kept = [one for one in declared.arguments if one.option not in (*ADDS_PACKAGES, *_BINDS)]
    args = [*words_of(kept), *(f"--find-links={folder}" for folder in declared.links)]
    said = {one.value for one in kept}
    args += [f"--index={index}" for index in declared.indexes if index not in said]
    unbound = {"UV_CONSTRAINT": "", "UV_OVERRIDE": ""}
    return Step(packages=[pin], index=step.index, env=step.env | unbound, args=args)

"""One Nox session per environment in matrix.toml, and the matrix once at the end."""

from __future__ import annotations

import functools
import os
import sys
from pathlib import Path

import nox

from kernelgrid.base import garbage
from kernelgrid.base.errors import Error, Exit
from kernelgrid.base.platforms import receive_exit_codes, require_linux
from kernelgrid.commands import under_nox
from kernelgrid.config.project import DEFAULT_PATH, Project, load
from kernelgrid.model.words import CannotRun, State
from kernelgrid.running.request import Request, left_out_by_plan, repeats, sharding
from kernelgrid.storage.last_run import was_last_run

__all__ = ["register"]


def register(path: str | os.PathLike[str] = DEFAULT_PATH) -> None:
    """Call this from noxfile.py. `path` is relative to that file."""
    garbage.collect_rarely()
    receive_exit_codes()
    try:
        project = load(Path(path), Path.cwd())
    except Error as error:
        print(f"kernelgrid: {error}", file=sys.stderr)
        raise SystemExit(error.code) from None
    run = under_nox.begin_run(functools.partial(_report, project))
    for name in project.envs:
        _add_session(project, name, run)


def _add_session(project: Project, name: str, run: str) -> None:
    def session(session: nox.Session) -> None:
        try:
            require_linux("this session")
            _run_session(session, project, name, run)
        except (Error, CannotRun) as error:
            session.error(str(error))

    env = project.envs[name]
    chip = [env.hardware.vendor, *env.hardware.archs] if env.hardware else []
    tags = [*env.tags, *project.origins[name].tags, str(env.claimed_evidence), *chip]
    session.__doc__ = env.description or f"Run {', '.join(project.suites_of(name))}."
    nox.session(
        name=name,
        tags=list(dict.fromkeys(filter(None, tags))),
        default=env.is_default,
        python=False,  # Nox would build an environment before it is known to be needed
        allow_parallel=True,
    )(session)


def _run_session(session: nox.Session, project: Project, name: str, run: str) -> None:
    # Late, so that `nox --list` and the user's own sessions start quickly.
    from kernelgrid.commands.run import install_with_display, run_with_display
    from kernelgrid.matrix.gate import judge_run
    from kernelgrid.running.run import is_ci

    if need := project.env(name).unmet_need(os.environ):
        session.skip(need)
    shard, durations = sharding()
    request = Request(
        name,
        run,
        launcher=["nox", "-s", name],
        envdir=session.cache_dir.parent.absolute(),
        typed_in=Path(session.invoked_from),
        arguments=session.posargs,
        shard=shard,
        durations=durations,
        beside_others=session.parallel,
        left_out=left_out_by_plan(project.suites_of(name)),
        repeat=repeats(),
    )
    if under_nox.is_install_only(session):
        install_with_display(project, request)
        return
    record = run_with_display(project, request)
    if record.run.state is State.NOT_SELECTED:
        session.skip(f"not selected, since {record.run.reason}")
    if record.run.state is State.NO_DEVICE and not is_ci():
        others = ", ".join(other for other, env in project.envs.items() if not env.hardware)
        session.skip(f"{record.run.reason}. Sessions that need no hardware: {others or 'none'}")
    if record.run.state is not State.RAN:
        session.error(str(record.run.state))
    if code := judge_run(record):
        session.error("nothing passed or failed" if code is Exit.NOT_RUN else "tests failed")


def _report(project: Project, run: str) -> None:
    if any(was_last_run(project.reports / name, run) for name in project.envs):
        from kernelgrid.commands.publishing import publish_run

        publish_run(project, run)

"""One Nox session per environment in matrix.toml, and the matrix once at the end."""

from __future__ import annotations

import atexit
import os
import signal
import sys
import threading
import time
from pathlib import Path

import nox

from kernelgrid.base.errors import CannotRun, Error, Exit
from kernelgrid.config import project as config
from kernelgrid.config.schema import Env
from kernelgrid.running.request import Request, new_run_id, sharding

__all__ = ["register"]

_RUN_VARIABLE = "KERNELGRID_RUN"


def register(path: str | os.PathLike[str] = config.DEFAULT_PATH) -> None:
    """Call this from noxfile.py. `path` is relative to that file."""
    try:
        project = config.load(Path(path), Path.cwd())
    except Error as error:
        print(f"kernelgrid: {error}", file=sys.stderr)
        raise SystemExit(error.code) from None
    run = _join_run() or _begin_run(project)
    for name, env in project.envs.items():
        _add_session(project, name, env, run)


def _add_session(project: config.Project, name: str, env: Env, run: str) -> None:
    def session(session: nox.Session) -> None:
        try:
            _run_session(session, project, name, run)
        except (Error, CannotRun) as error:
            session.error(str(error))

    chip = [env.hardware.vendor, env.hardware.arch] if env.hardware else []
    session.__doc__ = env.description or f"Run {', '.join(project.suites_of(name))}."
    nox.session(
        name=name,
        tags=list(dict.fromkeys(filter(None, [*env.tags, env.claimed_evidence, *chip]))),
        default=env.is_default,
        python=False,  # Nox would build an environment before it is known to be needed
        allow_parallel=True,
    )(session)


def _run_session(session: nox.Session, project: config.Project, name: str, run: str) -> None:
    from kernelgrid.running.run import Run, exit_code, is_ci

    shard, durations = sharding()
    request = Request(
        name,
        run,
        launcher=["nox", "-s", name],
        envdir=session.cache_dir.parent.absolute(),
        arguments=session.posargs,
        shard=shard,
        durations=durations,
        beside_others=session.parallel,
    )
    if session._runner.global_config.install_only:  # Nox has no public way to ask
        Run(project, request).install()
        return
    column = Run(project, request).run()
    if column.state == "no-device" and not is_ci():
        others = ", ".join(other for other, env in project.envs.items() if not env.hardware)
        session.skip(f"{column.reason}. Sessions that need no hardware: {others or 'none'}")
    if column.state != "ran":
        session.error(column.state)
    if code := exit_code(column):
        session.error("nothing passed or failed" if code == Exit.NOT_RUN else "tests failed")


def _begin_run(project: config.Project) -> str:
    run = new_run_id()
    os.environ[_RUN_VARIABLE] = f"{run}:{os.getpid()}"
    # Nox ends its -j children on Ctrl-C, but not on SIGTERM, nor on SIGINT as a background job.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    # A session for the report would not do: Nox aborts it when one that it requires fails.
    atexit.register(_report, project, run)
    return run


def _join_run() -> str | None:
    """The id of the run, if this process is a child of `nox -j`. Such a child ends with it."""
    run, _, owner = os.environ.get(_RUN_VARIABLE, "").partition(":")
    if owner != str(os.getppid()):
        return None

    def end_with_owner() -> None:
        while owner == str(os.getppid()):
            time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=end_with_owner, daemon=True).start()
    return run


def _report(project: config.Project, run: str) -> None:
    from kernelgrid.storage.run_folder import Store

    if not any(Store(project.reports / name).last_run() == run for name in project.envs):
        return  # as after `nox --list`
    from kernelgrid.commands import report

    try:
        report.publish_run(project, run)
    except Error as error:
        print(f"kernelgrid: {error}", file=sys.stderr, flush=True)
        os._exit(Exit.FAILED)  # the only way to change the exit code this late

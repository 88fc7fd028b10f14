"""`kernelgrid run`: runs one environment, and shows the matrix."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from kernelgrid.base.errors import Error, Interrupted
from kernelgrid.commands.changed_option import add_changed_option, changed_paths
from kernelgrid.commands.project_option import add_config_option, required_project
from kernelgrid.commands.publishing import publish_run
from kernelgrid.config.project import Project
from kernelgrid.config.selection import Occasion, left_out
from kernelgrid.matrix.gate import judge_run
from kernelgrid.model.results import Record
from kernelgrid.running.places import session_for
from kernelgrid.running.request import Request, new_run_id, repeats, sharding
from kernelgrid.views import github
from kernelgrid.views.progress import Display


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Arguments after -- go to pytest; -- --kg-test SUITE::TEST picks tests by id."
    add_config_option(parser)
    parser.add_argument("env", metavar="ENV", help="an environment in matrix.toml")
    parser.add_argument("--here", action="store_true", help="use this Python, and install nothing")
    parser.add_argument("--refresh", action="store_true", help="resolve and install afresh")
    parser.add_argument("--suite", action="append", default=[], help="only this suite; repeatable")
    parser.add_argument(
        "--jobs", type=positive, metavar="N", help="at most N test processes at once"
    )
    parser.add_argument(
        "--repeat", type=positive, metavar="N", help="run each test N times, to find flaky ones"
    )
    add_changed_option(parser)
    parser.add_argument("--shard", default="", metavar="I/N", help="only part I of N of the tests")
    parser.add_argument(
        "--durations", default="", metavar="JSON", help="balance shards by this matrix.json"
    )


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)


def main(args: argparse.Namespace) -> int:
    project = required_project(args)
    if need := project.env(args.env).unmet_need(os.environ):
        raise Error(f"{args.env} cannot run: {need}")
    request = _request(args, project)
    try:
        code = int(judge_run(run_with_display(project, request)))
    except Interrupted as interrupt:
        code = interrupt.code
    publish_run(project, request.run)
    return code


def _request(args: argparse.Namespace, project: Project) -> Request:
    launcher = ["kernelgrid", "run", args.env]
    if args.here:
        launcher.append("--here")
    if args.config:
        launcher += ["--config", str(args.config)]
    shard, durations = sharding(args.shard, args.durations)
    return Request(
        args.env,
        new_run_id(),
        launcher=launcher,
        envdir=project.root / ".nox",
        typed_in=Path.cwd(),
        arguments=args.arguments,
        suites=args.suite,
        here=args.here,
        refresh=args.refresh,
        jobs=args.jobs,
        shard=shard,
        durations=durations,
        left_out=left_out(project, args.env, Occasion(changed=changed_paths(args, project))),
        repeat=repeats(args.repeat),
    )


def run_with_display(project: Project, request: Request) -> Record:
    # Whoever passes -v or -s wants to see what pytest prints.
    display = Display(request.env, echo=bool(request.pytest_args))
    with session_for(project, request, display) as session, github.commands_off(), display:
        return session.run()


def install_with_display(project: Project, request: Request) -> None:
    with session_for(project, request, Display(request.env, echo=False)) as session:
        session.install()

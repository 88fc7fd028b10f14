"""The `kernelgrid` command. Each subcommand imports what it needs, to keep start-up quick."""

from __future__ import annotations

import argparse
import json
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from kernelgrid.base.errors import Error, Exit, Interrupted, UsageError

if TYPE_CHECKING:
    from kernelgrid.config.project import Project


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    split = words.index("--") if "--" in words and words[0] == "run" else len(words)
    args = _parser().parse_args(words[:split], argparse.Namespace(arguments=words[split + 1 :]))
    try:
        return int(args.action(args))
    except Error as error:
        print(f"kernelgrid: {error}", file=sys.stderr)
        return error.code
    except KeyboardInterrupt as interrupt:
        return interrupt.code if isinstance(interrupt, Interrupted) else 128 + signal.SIGINT


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="kernelgrid", description="Does this kernel work on that chip with this SDK version?"
    )
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument(
        "--config", type=Path, metavar="FILE", help="default: ci/matrix.toml, here or above"
    )

    run = commands.add_parser(
        "run",
        parents=[common],
        help="run one environment, and show the matrix",
        epilog="Arguments after -- go to pytest; -- --kg-test SUITE::TEST picks tests by id.",
    )
    run.add_argument("env", metavar="ENV", help="an environment in matrix.toml")
    run.add_argument("--here", action="store_true", help="use this Python, and install nothing")
    run.add_argument("--refresh", action="store_true", help="resolve and install afresh")
    run.add_argument("--suite", action="append", default=[], help="only this suite; repeatable")
    run.add_argument("--jobs", type=_positive, metavar="N", help="at most N test processes at once")
    run.add_argument("--shard", default="", metavar="I/N", help="only part I of N of the tests")
    run.add_argument(
        "--durations", default="", metavar="JSON", help="balance shards by this matrix.json"
    )
    run.set_defaults(action=_run)

    report = commands.add_parser("report", parents=[common], help="merge JUnit XML into the matrix")
    report.add_argument("sources", nargs="*", metavar="[ENV=]PATH", help="default: reports/")
    report.add_argument("--out", type=Path, metavar="DIR", help="default: reports/")
    report.add_argument(
        "--require", action="append", default=[], metavar="ENV", help="fail unless ENV ran"
    )
    report.add_argument(
        "--baseline", type=Path, metavar="JSON", help="a matrix.json; fail on a regression from it"
    )
    report.add_argument(
        "--plan", type=Path, metavar="JSON", help="require, and compare, only what this plan has"
    )
    report.set_defaults(action=_report)

    diff = commands.add_parser("diff", parents=[common], help="list what differs from OLD to NEW")
    diff.add_argument("old", metavar="OLD", help="a matrix.json, or a column of the current one")
    diff.add_argument("new", metavar="NEW", help="another of the same kind")
    diff.set_defaults(action=_diff)

    expect = commands.add_parser(
        "expect", parents=[common], help="update expected.toml from the last results"
    )
    expect.add_argument("--reason", default="", help="why the tests that are added fail")
    expect.add_argument("--when", metavar="RANGE", help="for these versions, such as 'triton<3.7'")
    expect.add_argument("--env", default="*", metavar="PATTERN", help="only these environments")
    expect.add_argument("--test", default="*", metavar="PATTERN", help="only these SUITE::TEST")
    expect.set_defaults(action=_expect)

    plan = commands.add_parser("plan", parents=[common], help="print GitHub Actions' job matrix")
    plan.add_argument(
        "--pools",
        default="all",
        metavar="LABELS",
        help="labels of the self-hosted runners to use; or none. Default: all",
    )
    plan.set_defaults(action=_plan)

    init = commands.add_parser("init", help="add noxfile.py, ci/matrix.toml and the workflow")
    init.add_argument(
        "--backend", metavar="MODULE", help="also start a backend for the conformance suites"
    )
    init.set_defaults(action=_init)

    doctor = commands.add_parser("doctor", parents=[common], help="show what can run here, and why")
    doctor.set_defaults(action=_doctor)
    return parser


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)


def _project(args: argparse.Namespace) -> Project | None:
    from kernelgrid.config import project as config

    return config.load(args.config, Path.cwd()) if args.config else config.find()


def _required_project(args: argparse.Namespace) -> Project:
    if project := _project(args):
        return project
    raise UsageError(
        "there is no ci/matrix.toml here or above. Run `kernelgrid init`, or give --config."
    )


def _run(args: argparse.Namespace) -> int:
    from kernelgrid.commands import report
    from kernelgrid.running.request import Request, new_run_id, sharding
    from kernelgrid.running.run import Run, exit_code

    project = _required_project(args)
    launcher = ["kernelgrid", "run", args.env, *["--here"] * args.here]
    shard, durations = sharding(args.shard, args.durations)
    request = Request(
        args.env,
        new_run_id(),
        launcher=launcher + (["--config", str(args.config)] if args.config else []),
        envdir=project.root / ".nox",
        arguments=args.arguments,
        suites=args.suite,
        here=args.here,
        refresh=args.refresh,
        jobs=args.jobs,
        shard=shard,
        durations=durations,
    )
    try:
        code = int(exit_code(Run(project, request).run()))
    except Interrupted as interrupt:
        code = interrupt.code
    report.publish_run(project, request.run)
    return code


def _reports(project: Project | None) -> Path:
    return project.reports if project else Path("reports")


def _report(args: argparse.Namespace) -> int:
    from kernelgrid.commands import plan as jobs
    from kernelgrid.commands import report
    from kernelgrid.matrix import changes
    from kernelgrid.matrix.matrix import Matrix
    from kernelgrid.matrix.report import Report
    from kernelgrid.storage import matrix_json as matrix_file
    from kernelgrid.views import github

    project = _project(args)
    out = args.out or _reports(project)
    planned = jobs.planned_envs(args.plan) if args.plan else []
    baseline = matrix_file.load(args.baseline) if args.baseline else None
    matrix = report.gather(args.sources, project)
    made = Report(
        matrix,
        changes.compare(baseline, matrix, planned) if baseline else None,
        report.unmet(matrix, [*planned, *args.require]),
    )
    report.publish(made, out)
    if args.plan:
        report.write_next_baseline(matrix, baseline or Matrix({}), out)
    github.summarise(made, project.root if project else Path.cwd())
    return report.gate(made)


def _diff(args: argparse.Namespace) -> int:
    from kernelgrid.commands.diff import diff

    return diff(args.old, args.new, _reports(_project(args)))


def _expect(args: argparse.Namespace) -> int:
    from kernelgrid.commands import report
    from kernelgrid.commands.expect import expect

    project = _required_project(args)
    matrix = report.gather([], project)
    expect(project, matrix, reason=args.reason, when=args.when, envs=args.env, tests=args.test)
    return Exit.OK


def _plan(args: argparse.Namespace) -> int:
    from kernelgrid.commands import plan as jobs

    print(json.dumps(jobs.plan(_required_project(args), args.pools)))
    return Exit.OK


def _init(args: argparse.Namespace) -> int:
    from kernelgrid.commands.init.scaffold import init

    print(*init(args.backend), sep="\n")
    return Exit.OK


def _doctor(args: argparse.Namespace) -> int:
    from kernelgrid.commands import doctor

    print(*doctor.examine(_project(args)), sep="\n")
    return Exit.OK

"""The `kernelgrid` command. Each subcommand imports what it needs, to keep start-up quick."""

from __future__ import annotations

import argparse
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from kernelgrid.errors import Error, Exit, Interrupted, UsageError

if TYPE_CHECKING:
    from kernelgrid.config import Project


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
    run.set_defaults(action=_run)

    report = commands.add_parser("report", parents=[common], help="merge JUnit XML into the matrix")
    report.add_argument("sources", nargs="*", metavar="[ENV=]PATH", help="default: reports/")
    report.add_argument("--out", type=Path, metavar="DIR", help="default: reports/")
    report.add_argument(
        "--require", action="append", default=[], metavar="ENV", help="fail unless ENV ran"
    )
    report.set_defaults(action=_report)

    doctor = commands.add_parser("doctor", parents=[common], help="show what can run here, and why")
    doctor.set_defaults(action=_doctor)
    return parser


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)


def _project(args: argparse.Namespace) -> Project | None:
    from kernelgrid import config

    return config.load(args.config, Path.cwd()) if args.config else config.find()


def _required_project(args: argparse.Namespace) -> Project:
    if project := _project(args):
        return project
    raise UsageError("there is no ci/matrix.toml here or above. Name the file with --config.")


def _run(args: argparse.Namespace) -> int:
    from kernelgrid import report
    from kernelgrid.request import Request, new_run_id
    from kernelgrid.run import Run, exit_code

    project = _required_project(args)
    launcher = ["kernelgrid", "run", args.env, *["--here"] * args.here]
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
    )
    try:
        code = int(exit_code(Run(project, request).run()))
    except Interrupted as interrupt:
        code = interrupt.code
    report.publish(report.gather([], project, request.run), project.reports)
    return code


def _report(args: argparse.Namespace) -> int:
    from kernelgrid import report

    project = _project(args)
    matrix = report.gather(args.sources, project)
    report.publish(matrix, args.out or (project.reports if project else Path("reports")))
    return report.gate(matrix, args.require)


def _doctor(args: argparse.Namespace) -> int:
    from kernelgrid import doctor

    print(*doctor.examine(_project(args)), sep="\n")
    return Exit.OK

"""`kernelgrid bisect`: finds the commit, or the release of a package, that changed a verdict."""

from __future__ import annotations

import argparse
import os

from kernelgrid import hardware
from kernelgrid.base.errors import Error, UsageError
from kernelgrid.base.wording import suggest
from kernelgrid.commands.bisect.commits import Commits
from kernelgrid.commands.bisect.course import Course
from kernelgrid.commands.bisect.releases import Releases
from kernelgrid.commands.bisect.search import search
from kernelgrid.commands.bisect.trials import Trials
from kernelgrid.commands.bisect.workplace import Question, Workplace
from kernelgrid.commands.project_option import add_config_option, required_project
from kernelgrid.commands.run import positive
from kernelgrid.config.project import DEFAULT_PATH
from kernelgrid.environments.compile_caches import FOLDER_VARIABLE
from kernelgrid.model.words import CannotRun
from kernelgrid.views.console import show, write_line

# With these, git or a compiler would write to the user's checkout or caches, wherever it runs.
_POINTERS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", FOLDER_VARIABLE)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "After an interrupt, the same command goes on where it stopped."
    add_config_option(parser)
    parser.add_argument("env", metavar="ENV", help="an environment in matrix.toml")
    parser.add_argument("--test", required=True, metavar="SUITE::TEST", help="a test's id")
    parser.add_argument(
        "--range", required=True, metavar="OLD..NEW", help="two commits, or two releases"
    )
    parser.add_argument("--package", metavar="NAME", help="search this package's releases")
    parser.add_argument(
        "--repeat", type=positive, default=3, metavar="N", help="runs at each step; default: 3"
    )


def main(args: argparse.Namespace) -> int:
    for variable in _POINTERS:
        os.environ.pop(variable, None)
    old, new = _ends(args.range)
    question = _question(args)
    place = Workplace(question)
    try:
        chips = _chips(question)
        course: Course
        if args.package is None:
            course = Commits(place, old, new)
        else:
            course = Releases(place, args.package, old, new)
    except CannotRun as why:
        raise Error(f"{args.env} cannot run: {why.reason}") from None

    with place.occupied():
        show(f"searching {course}")
        trials = Trials(place, course, chips)
        finding = search(
            course.line, trials.tally, args.repeat, branches=course.branches, name=course.name
        )
        for line in trials.conclusion(finding):
            write_line(line)
    return 0


def _ends(text: str) -> tuple[str, str]:
    old, _, new = (part.strip() for part in text.partition(".."))
    if not old or not new or new.startswith(".") or ".." in new:
        raise UsageError(f"--range: found {text!r}. Write OLD..NEW, such as v1.2..HEAD or 2.2..2.4")
    return old, new


def _question(args: argparse.Namespace) -> Question:
    project = required_project(args)
    suite, _, test = args.test.partition("::")
    if not test:
        raise UsageError(f"--test: found {args.test!r}. Write SUITE::TEST, as a failure prints it.")
    if suite not in (offered := project.suites_of(args.env)):
        raise UsageError(f"{args.env} has no suite {suite!r}. {suggest(suite, offered)}")
    config = (args.config or project.root / DEFAULT_PATH).absolute()
    return Question(project, config, args.env, suite, test)


def _chips(question: Question) -> list[str]:
    """Look for the device now, before anything is fetched or built."""
    env = question.project.env(question.env)
    if need := env.unmet_need(os.environ):
        raise Error(f"{question.env} cannot run: {need}")
    if not env.hardware:
        return []
    devices = hardware.probe(env.hardware.vendor, env.hardware.archs, os.environ | env.env)
    return [f"{device.chip} {device.driver}" for device in devices]

"""The `kernelgrid` command. Only the chosen subcommand is imported, to keep start-up quick."""

from __future__ import annotations

import argparse
import importlib
import signal
import sys
from collections.abc import Sequence

from kernelgrid import __version__
from kernelgrid.base import garbage, verbose
from kernelgrid.base.errors import Error, Interrupted
from kernelgrid.base.platforms import receive_exit_codes, require_linux

# Each is a module of kernelgrid.commands, with `add_arguments(parser)` and `main(args)`.
_COMMANDS = {
    "run": "run one environment, and show the matrix",
    "report": "merge JUnit XML into the matrix",
    "diff": "list what differs from OLD to NEW",
    "history": "show since when each test has had its status",
    "expect": "update expected.toml from the last results",
    "bisect": "find the commit or release that broke or mended a test",
    "plan": "print GitHub Actions' job matrix",
    "base": "find the earlier runs on GitHub that this one builds on",
    "init": "add noxfile.py, ci/matrix.toml and the workflow",
    "doctor": "show what can run here, and why",
}
_NEED_LINUX = ("run", "bisect", "doctor")


def main(argv: Sequence[str] | None = None) -> int:
    garbage.collect_rarely()
    garbage.leave_at_exit()
    receive_exit_codes()
    try:
        args = _parse(list(sys.argv[1:] if argv is None else argv))
        if args.verbose:
            verbose.switch_on()
        return int(args.main(args))
    except Error as error:
        print(f"kernelgrid: {error}", file=sys.stderr)
        return error.code
    except KeyboardInterrupt as interrupt:
        return interrupt.code if isinstance(interrupt, Interrupted) else 128 + signal.SIGINT


def _parse(words: list[str]) -> argparse.Namespace:
    chosen = next((word for word in words if not word.startswith("-")), "")
    if chosen in _NEED_LINUX:
        require_linux(f"`{chosen}`")
    for_pytest: list[str] = []
    if chosen == "run" and "--" in words:
        words, for_pytest = words[: words.index("--")], words[words.index("--") + 1 :]

    parser = argparse.ArgumentParser(
        prog="kernelgrid", description="Does this kernel work on that chip with this SDK version?"
    )
    parser.add_argument("--version", action="version", version=f"kernelgrid {__version__}")
    _add_verbose(parser)
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary)
        if name == chosen:
            module = importlib.import_module(f"kernelgrid.commands.{name}")
            module.add_arguments(command)
            _add_verbose(command)
            command.set_defaults(main=module.main)
    return parser.parse_args(words, argparse.Namespace(arguments=for_pytest, verbose=False))


def _add_verbose(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--verbose",
        action="store_true",
        default=argparse.SUPPRESS,  # so that it counts before the command and after it
        help="say why an environment is built, and which commands run",
    )

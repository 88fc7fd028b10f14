"""`kernelgrid init`: adds what a repository needs for a first matrix."""

from __future__ import annotations

import argparse

from kernelgrid.base.errors import Exit
from kernelgrid.commands.init.scaffold import init
from kernelgrid.views.console import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--backend", metavar="MODULE", help="also start a backend for the conformance suites"
    )


def main(args: argparse.Namespace) -> Exit:
    show("\n".join(init(args.backend)), wrap=False)
    return Exit.OK

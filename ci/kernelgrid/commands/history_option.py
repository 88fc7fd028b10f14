"""--history, and the upkeep of the history whenever a report is made."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path

from kernelgrid.base.errors import UsageError
from kernelgrid.config.project import Project
from kernelgrid.config.schema import DEFAULT_HISTORY
from kernelgrid.matrix.history_bound import Bound
from kernelgrid.model.history import History
from kernelgrid.model.results import Record
from kernelgrid.storage import history_folder


def add_history_option(parser: argparse.ArgumentParser, purpose: str) -> None:
    parser.add_argument(
        "--history", type=Path, action="append", default=[], metavar="DIR", help=purpose
    )


def check_history_option(args: argparse.Namespace) -> None:
    for folder in args.history:
        if not folder.exists():
            raise UsageError(f"{folder}: no such file or folder")


def update_history(
    project: Project | None, out: Path, records: Sequence[Record], others: Sequence[Path] = ()
) -> History:
    """Keep the runs of `records` and of the `others` in the history of the folder `out`."""
    if project:
        bound = Bound(project.history, {*project.envs, *(one.run.env for one in records)})
    else:
        bound = Bound(DEFAULT_HISTORY)
    return history_folder.update(out, bound, records, others)

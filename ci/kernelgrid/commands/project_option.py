"""--config, which most commands take."""

from __future__ import annotations

import argparse
from pathlib import Path

from kernelgrid.base.errors import UsageError
from kernelgrid.config.project import Project, find, load


def add_config_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="default: ci/matrix.toml, here or above"
    )


def optional_project(args: argparse.Namespace) -> Project | None:
    return load(args.config, Path.cwd()) if args.config else find()


def required_project(args: argparse.Namespace) -> Project:
    project = optional_project(args)
    if not project:
        raise UsageError(
            "there is no ci/matrix.toml here or above. Run `kernelgrid init`, or give --config."
        )
    return project


def reports_folder(project: Project | None) -> Path:
    return project.reports if project else Path("reports")

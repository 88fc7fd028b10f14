"""`kernelgrid report`: gathers JUnit XML into the matrix, writes its views, and judges it."""

from __future__ import annotations

import argparse
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

from rich.text import Text

from kernelgrid.base.errors import Exit
from kernelgrid.base.files import write_all
from kernelgrid.commands.comparing_options import add_comparing_options, rules_of
from kernelgrid.commands.history_option import add_history_option, update_history
from kernelgrid.commands.project_option import add_config_option, optional_project, reports_folder
from kernelgrid.commands.publishing import publish
from kernelgrid.matrix import changes, timing_remarks
from kernelgrid.matrix.gate import judge_report
from kernelgrid.matrix.last_results import not_selected, with_last_results
from kernelgrid.matrix.matrix import Matrix
from kernelgrid.matrix.merge import in_order
from kernelgrid.matrix.report import Report
from kernelgrid.matrix.requirements import unmet_wishes
from kernelgrid.model.column import Column, absent_column
from kernelgrid.model.test_ids import SHARDS_SUITE
from kernelgrid.running.request import new_run_id
from kernelgrid.storage import matrix_json, plan_json
from kernelgrid.storage.gather import gather
from kernelgrid.storage.own_files import place_for
from kernelgrid.storage.run_folder import RunFolder
from kernelgrid.storage.sources import histories_among
from kernelgrid.views import github
from kernelgrid.views.console import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_option(parser)
    parser.add_argument("sources", nargs="*", metavar="[ENV=]PATH", help="default: reports/")
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: reports/")
    parser.add_argument(
        "--require", action="append", default=[], metavar="ENV", help="fail unless ENV ran"
    )
    parser.add_argument(
        "--baseline", type=Path, metavar="JSON", help="a matrix.json; fail on a regression from it"
    )
    parser.add_argument(
        "--plan", type=Path, metavar="JSON", help="require, and compare, only what this plan has"
    )
    add_comparing_options(parser)
    add_history_option(parser, "a folder of kept runs, to merge into the history")


def main(args: argparse.Namespace) -> Exit:
    project = optional_project(args)
    out = args.out or reports_folder(project)
    plan = plan_json.load(args.plan) if args.plan else None
    baseline = matrix_json.load(args.baseline) if args.baseline else None
    if project and not args.sources and not args.out:
        for name in project.envs:
            RunFolder(project.reports / name).recover_if_idle()

    matrix, records = gather(args.sources, project)
    beside = histories_among(args.sources or [str(reports_folder(project))])
    history = update_history(project, out, records, [*beside, *args.history])
    if plan:
        matrix = _as_planned(matrix, plan)
    if baseline:
        matrix = replace(matrix, columns=with_last_results(matrix.columns, baseline.columns))
    matrix = replace(matrix, optional=matrix.optional.difference(args.require))
    planned = plan.envs if plan else None
    wished = [name for name in planned or () if name in matrix.optional]
    required = [name for name in (*(planned or ()), *args.require) if name not in wished]
    matrix = replace(matrix, notes=[*matrix.notes, *unmet_wishes(matrix, wished)])
    rules = rules_of(args, history)
    since_baseline = (
        changes.compare(baseline, matrix, planned, rules)
        if baseline
        else timing_remarks.slowdowns_in_history(matrix, planned, rules) or None
    )
    unjudged = timing_remarks.on_gate(baseline, matrix, planned, rules)
    report = Report(matrix, since_baseline, required, planned, history, unjudged)
    publish(report, out)
    if args.plan:
        _write_next_baseline(matrix, baseline or Matrix({}), out / "baseline.json")
    github.summarise(report, project.root if project else Path.cwd())

    decision = judge_report(report)
    with github.commands_off():
        for reason in decision.reasons:
            show(Text(reason, "red"))
    return decision.code


def _as_planned(matrix: Matrix, plan: plan_json.Planned) -> Matrix:
    """No job reports for what was not selected, so only the plan can tell of it."""
    columns = dict(matrix.columns)
    run_id, now = new_run_id(), datetime.now(timezone.utc).isoformat(timespec="microseconds")
    for name, reason in plan.not_selected.items():
        columns[name] = not_selected(columns.get(name) or absent_column(name), reason, run_id, now)
    ordered = {column.name: column for column in in_order(columns.values())}
    return replace(matrix, columns=ordered, optional=matrix.optional | plan.optional)


def _write_next_baseline(matrix: Matrix, baseline: Matrix, path: Path) -> None:
    """What did not run this time keeps its old results, or a lost runner would erase them."""
    kept = {
        name: old
        for name, old in baseline.columns.items()
        if name in matrix.columns and old.suites and not _replaces_the_old(matrix.columns[name])
    }
    place = place_for(path)
    write_all({place: matrix_json.dumps(Matrix(matrix.columns | kept))})
    if place != path:
        show(f"{path.name} is another tool's, so ours is {place}", wrap=False)


def _replaces_the_old(column: Column) -> bool:
    """Whether a column is whole enough to be the next baseline.

    Suites that were not selected have their old results in it already.
    """
    if not column.last_run.not_selected:
        return column.is_complete
    ran = all(run.ran_all_selected for run in column.current_runs)
    return ran and SHARDS_SUITE not in column.suites

"""Shows a report in the terminal, and writes every other view of it."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from kernelgrid.base.files import locked, write_all
from kernelgrid.base.second_core import made_meanwhile
from kernelgrid.commands.history_option import update_history
from kernelgrid.config.project import Project
from kernelgrid.matrix.matrix import Matrix
from kernelgrid.matrix.report import Report
from kernelgrid.storage import junit_writer, matrix_json
from kernelgrid.storage.gather import gather
from kernelgrid.storage.own_files import is_ours, place_for, place_for_merged_xml
from kernelgrid.views import badge, github, html, markdown, terminal
from kernelgrid.views.console import show

_WORTH_A_PROCESS = 5_000  # results


def publish_run(project: Project, run: str) -> None:
    """`run` is the id of the run that has just ended."""
    # Without the lock, a run that read first could write last, and leave out another's results.
    with locked(project.reports / ".lock"):
        matrix, records = gather([], project, run)
        history = update_history(project, project.reports, records)
        publish(Report(matrix, history=history), project.reports)


def publish(report: Report, out: Path) -> None:
    matrix = report.matrix
    with _merged_xml(matrix, out) as merged:
        with github.commands_off():
            terminal.show_report(report)
        badges = {out / "badges" / name: svg for name, svg in badge.render(matrix).items()}
        views = {
            out / "matrix.json": matrix_json.pieces(matrix),
            out / "matrix.md": markdown.render(report),
            out / "index.html": html.render(report),
            **badges,
        }
        places = {wanted: place_for(wanted) for wanted in views}
        xml = place_for_merged_xml(out)
        files = {places[wanted]: text for wanted, text in views.items()}
        write_all({**files, xml: merged})
    # The badge of a column that has gone would stay green for ever.
    for path in filter(is_ours, set(out.glob("badges/*.svg")).difference(files)):
        path.unlink(missing_ok=True)

    for wanted, place in {**places, out / "junit.xml": xml}.items():
        if place != wanted:
            show(f"{wanted.name} is another tool's, so ours is {place}", wrap=False)
    show(f"Report: {places[out / 'index.html']}", wrap=False)


def _merged_xml(matrix: Matrix, out: Path) -> AbstractContextManager[Iterable[str]]:
    """Start making the XML, which takes about as long as all the other views together."""
    columns = matrix.columns.values()
    text = junit_writer.merged(columns)
    count = sum(len(results) for column in columns for results in column.suites.values())
    return made_meanwhile(text, out) if count >= _WORTH_A_PROCESS else nullcontext(text)

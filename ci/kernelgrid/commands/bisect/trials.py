"""Runs the test at the points that a search asks for, and saves each verdict as it comes."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from kernelgrid import __version__
from kernelgrid.base.errors import Error
from kernelgrid.base.files import digest, write_all
from kernelgrid.base.verbose import explain
from kernelgrid.base.wording import plural
from kernelgrid.commands.bisect.course import CannotJudge, Course
from kernelgrid.commands.bisect.search import Finding, Tally
from kernelgrid.commands.bisect.tallies import in_brief, tally_of
from kernelgrid.commands.bisect.workplace import LOGS, Workplace, remove
from kernelgrid.config.project import Project
from kernelgrid.environments.pip_settings import PipSettings
from kernelgrid.environments.site_packages import installed_in
from kernelgrid.environments.toolchain import toolchain_digest
from kernelgrid.model.test_ids import ONLY_OPTION, file_of, full_name
from kernelgrid.model.words import State
from kernelgrid.running.places import session_for
from kernelgrid.running.request import Request, new_run_id
from kernelgrid.views.console import show

# Variables that may change a verdict. Were all to count, a new shell could resume nothing.
_TELLING = ("KERNELGRID_", "PYTEST_", "TRITON_", "TORCH", "CUDA", "HIP", "ROC", "NEURON", "LD_")


class _Seen(BaseModel):
    tally: Tally = Tally()
    versions: dict[str, str] = {}


_SAVED = TypeAdapter(dict[str, dict[str, _Seen]])  # by a digest of their basis, and by point


class _Quiet:
    """A listener that speaks only under --verbose."""

    def say(self, message: str) -> None:
        explain(message)

    def hear(self, event: object, suite: object) -> None:
        pass

    def tick(self) -> None:
        pass


class Trials:
    def __init__(self, place: Workplace, course: Course, chips: list[str]) -> None:
        self._place = place
        self._question = place.question
        self._course = course
        try:
            self._saved = _SAVED.validate_json(place.verdicts.read_bytes())
        except (OSError, ValueError):
            self._saved = {}
        self._seen = self._saved.setdefault(digest(course.basis, chips, *self._basis()), {})
        self._unjudged: dict[str, Tally] = {}  # not saved, since an index may only have been down
        self._laid_out: tuple[str, Project] | None = None
        self._shown: dict[str, Tally] = {}
        if self._seen:
            show(f"resuming, with {plural(len(self._seen), 'verdict')} from the last time")

    def tally(self, point: str, runs: int) -> Tally:
        """All that is known of a point, once it has had that many runs."""
        try:
            while point not in self._unjudged and self._known(point).runs < runs:
                self._run(point)
        except CannotJudge as why:
            self._unjudged[point] = Tally(message=in_brief(str(why)))
        tally = self._known(point)
        if self._shown.get(point) != tally:
            is_confirmed = point in self._shown and not tally.is_flaky
            verdict = f"{tally.verdict}, in {tally.runs} runs" if is_confirmed else tally
            show(f"{self._course.name(point)} {verdict}", indent=2)
            self._shown[point] = tally
        return tally

    def conclusion(self, finding: Finding) -> Iterator[str]:
        """The last lines. One point is named alone only if its predecessor was judged."""
        *unplaced, last = suspects = finding.suspects
        name = self._course.name
        if unplaced:
            yield (
                f"that leaves a range: {plural(len(unplaced), 'step')} between "
                f"{name(finding.before)} and {name(last)} could not be judged"
            )
        versions = {point: seen.versions for point, seen in self._seen.items()}
        yield from self._course.remarks(finding, versions)
        where = f"one of {', '.join(suspects)}" if unplaced else last
        yield f"{'broke' if finding.is_break else 'mended'} in {where}"

    def _known(self, point: str) -> Tally:
        return self._unjudged.get(point) or self._seen.get(point, _Seen()).tally

    def _run(self, point: str) -> None:
        question, project = self._question, self._project_at(point)
        remove(project.reports if project.reports.is_symlink() else project.reports / question.env)
        with session_for(project, self._request, _Quiet()) as session:
            record = session.run()
        run = record.run
        if run.state is State.NO_DEVICE:
            raise Error(f"{question.env} cannot run: {run.reason}")
        is_command = bool(project.suites[question.suite].command)
        tally = tally_of(record, question.suite, question.test, is_command=is_command)
        if not tally.runs:
            raise CannotJudge(tally.message)
        if tally.is_unloaded or (is_command and tally.failures):
            self._check_files(project)
        if wrong := self._course.wrong_install(point, run.versions):
            raise CannotJudge(wrong)
        self._seen[point] = _Seen(tally=self._known(point) + tally, versions=dict(run.versions))
        write_all({self._place.verdicts: _SAVED.dump_json(self._saved).decode()})

    def _check_files(self, project: Project) -> None:
        """A test that is not written yet has not failed, whatever pytest or a shell says."""
        question, suite = self._question, project.suites[self._question.suite]
        for word in suite.command or [question.test, *(suite.pytest or ())]:
            name = file_of(word)
            is_a_file = re.fullmatch(r"[\w./-]+\.(py|sh)", name)
            is_a_path = is_a_file or os.path.exists(question.project.root / name)
            if is_a_path and not os.path.exists(project.root / name):
                raise CannotJudge(f"there is no {name}")

    @property
    def _request(self) -> Request:
        question = self._question
        return Request(
            question.env,
            new_run_id(),
            launcher=["kernelgrid", "run", question.env],
            envdir=self._place.envdir,
            typed_in=self._place.root,
            arguments=[ONLY_OPTION, full_name(question.suite, question.test)],
        )

    def _project_at(self, point: str) -> Project:
        """Without known failures and retries, which would hide the test's own verdict."""
        if not self._laid_out or self._laid_out[0] != point:
            self._laid_out = None
            self._forget_what_was_compiled()
            project, name = self._course.lay_out(point), self._question.suite
            suite = project.suites[name].model_copy(update={"retries": 0})
            self._laid_out = (
                point,
                replace(project, known=[], suites=project.suites | {name: suite}),
            )
        return self._laid_out[1]

    def _forget_what_was_compiled(self) -> None:
        """Some caches go by a kernel's name, and bytecode goes by a file's size and second."""
        remove(self._request.state_folder / "caches")
        for package in installed_in(self._place.venv):
            if package.folder and not package.is_editable:
                for folder in {Path(name).parent for name in package.files()}:
                    remove(package.info.parent / folder / "__pycache__")

    def _basis(self) -> list[object]:
        """What every verdict depends on."""
        question = self._question
        env = question.project.env(question.env)
        return [
            __version__,
            sys.version,
            question.suite,
            question.test,
            env.model_dump_json(),
            question.project.suites[question.suite].model_dump_json(),
            PipSettings(os.environ).sources,
            toolchain_digest(os.environ),
            {k: v for k, v in os.environ.items() if k.startswith(_TELLING) or k in env.needs_env},
            [_stamps(path) for path in self._place.named_paths(env)],
        ]


def _stamps(path: Path) -> list[tuple[str, int, int]]:
    """What changes when a file is written, or one in a folder of wheels or a local index."""
    paths = sorted([path, *path.glob("*"), *path.glob("*/*")])
    files = (one for one in paths if one.is_file() and one.suffix not in LOGS)
    return [(str(one), one.stat().st_size, one.stat().st_mtime_ns) for one in files]

"""Builds a virtual environment with uv, or reuses one that is still right."""

from __future__ import annotations

import hashlib
import importlib.util
import os
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from pydantic import BaseModel

from kernelgrid.base.files import digest, write_all, writing
from kernelgrid.base.redact import Redactor
from kernelgrid.base.verbose import explain
from kernelgrid.config.foreign_toml import table, toml_of
from kernelgrid.config.schema import Step
from kernelgrid.environments.bases.overlay import Overlay
from kernelgrid.environments.bytecode import borrow_bytecode
from kernelgrid.environments.declarations import Declarations
from kernelgrid.environments.pip_settings import PipSettings
from kernelgrid.environments.site_packages import installed_in
from kernelgrid.environments.step_install import Done, Site, StepInstall
from kernelgrid.environments.toolchain import toolchain_digest
from kernelgrid.environments.uv_process import Uv
from kernelgrid.model.words import CannotRun, State
from kernelgrid.protocol.entry import INSTALLED_FIRST

RUNNER_NEEDS = Step(packages=["pytest>=7.4", "pluggy>=1.3", "pytest-xdist>=3.5"])
_OUR_PACKAGES = ("kernelgrid", "kernelrefs", "kernelsuites")


class _Stamp(BaseModel):
    """What a finished install leaves behind."""

    fingerprint: dict[str, str]
    steps: list[Done]


class Venv:
    """With `in_place`, folders are built where they are, and not in copies.

    With an `overlay`, it is made from that base's Python, and gets only what the base lacks.
    """

    def __init__(
        self,
        folder: Path,
        root: Path,
        python: str,
        steps: Sequence[Step],
        redactor: Redactor,
        *,
        in_place: bool = False,
        overlay: Overlay | None = None,
    ) -> None:
        self.folder = folder
        self.python = folder / "bin/python"
        self._made_from = python or os.path.realpath(sys.executable)
        if overlay:
            self._made_from = overlay.base.python
        settings = PipSettings(os.environ)
        self._site = Site(folder, root, Uv(root, redactor), settings, in_place, overlay)
        self._steps = [
            StepInstall(self._site, step, number)
            for number, step in enumerate([*steps, RUNNER_NEEDS], 1)
        ]
        self._stamp = folder / "kernelgrid.stamp"

    def provide(self, *, refresh: bool, say: Callable[[str], None], resolve: bool = False) -> None:
        """`resolve` picks versions afresh. `refresh` does too, and reuses no build."""
        stamp = self._read_stamp()
        if refresh or resolve:
            reason = "a refresh is asked for, by --refresh or CI"
        else:
            reason = self._why_stale(stamp)
        if stamp and not reason:
            say("reusing the environment")
            done = stamp.steps
            self._follow_edits(done, say)
        else:
            say("building the environment")
            explain(f"building {self.folder}, since {reason}")
            if refresh:
                self._forget_builds(keeping=[])
            done = self._build(refresh or resolve, say)
            self._forget_builds(keeping=done)
            if not refresh:
                borrow_bytecode(self.folder, [*self.folder.parent.iterdir(), Path(sys.prefix)])
        self._link_our_packages()
        if overlay := self._site.overlay:
            overlay.add_commands()
            for notice in overlay.notices():
                say(notice)
        stamp = _Stamp(fingerprint=self._fingerprint(done), steps=done)
        write_all({self._stamp: stamp.model_dump_json()})
        for warning in dict.fromkeys(warning for step in done for warning in step.warnings):
            say(warning)

    @property
    def declarations(self) -> list[Declarations]:
        """Those of the user's steps. The last step is the runner's."""
        return [step.declared for step in self._steps[:-1]]

    def original_of(self, folder: Path) -> Path:
        """The folder of which this is a copy; or itself, if it is none."""
        for copy in (copy for step in self._steps for copy in step.copies):
            if folder.is_relative_to(copy.top):
                return copy.tree.top / folder.relative_to(copy.top)
        return folder

    def _read_stamp(self) -> _Stamp | None:
        try:
            return _Stamp.model_validate_json(self._stamp.read_bytes())
        except (OSError, ValueError):
            return None

    def _why_stale(self, stamp: _Stamp | None) -> str:
        """Why it must be built; nothing, if it can be reused."""
        if not stamp or not self.python.exists():
            return "there is no finished build to reuse"
        wanted = self._fingerprint(stamp.steps)
        changed = [part for part in wanted if stamp.fingerprint.get(part, "") != wanted[part]]
        return f"this has changed: {'; '.join(changed)}" if changed else ""

    def _fingerprint(self, done: list[Done]) -> dict[str, str]:
        """A digest of each thing that the install depends on, apart from folders' source."""
        site, interpreter = self._site, self.python.stat()
        files = {file for step in self._steps for file in step.declared.files}
        files.add(site.root / "uv.toml")
        uv_table = table(toml_of(site.root / "pyproject.toml"), "tool").get("uv")
        installed = installed_in(self.folder)
        wheels = {stamp for s in self._steps for one in installed for stamp in s.wheels.stamps(one)}
        has_builds = any(step.has_builds for step in done)
        return {
            "its folder": digest(str(self.folder)),
            "its Python": digest(self._made_from, interpreter.st_size, interpreter.st_mtime),
            "its base": site.overlay.digest if site.overlay else "",
            "'install'": digest([step.declared.step.model_dump() for step in self._steps]),
            "which folders are copied": digest([step.copied_folders for step in self._steps]),
            "pip's or uv's settings": digest(site.settings.sources, repr(uv_table)),
            "a file that 'install' reads": digest({str(file): _mark(file) for file in files}),
            "a local wheel": digest(sorted(wheels)),
            "a compiler or its settings": toolchain_digest(os.environ) if has_builds else "",
        }

    def _build(self, resolve: bool, say: Callable[[str], None]) -> list[Done]:
        """Install every step. One that has reused an outdated build drops it, and all restart."""
        while True:
            self._create()
            done: list[Done] = []
            for step in self._steps:
                result = step.install(self._sources_before(step), resolve=resolve, say=say)
                if not result:
                    say("starting again, since a package was built beside other versions")
                    break
                done.append(result)
            else:
                return done

    def _follow_edits(self, done: list[Done], say: Callable[[str], None]) -> None:
        for step, result in zip(self._steps, done, strict=True):
            step.follow_edits(result, self._sources_before(step), say)

    def _sources_before(self, step: StepInstall) -> list[str]:
        """The source of earlier steps, whose headers this step may be compiled against."""
        earlier = self._steps[: self._steps.index(step)]
        return [copy.inputs for other in earlier for copy in other.copies]

    def _create(self) -> None:
        with writing(self.folder):
            if self.folder.exists():
                self._stamp.unlink(missing_ok=True)  # first, so that half an install shows
                shutil.rmtree(self.folder)
        command = ["venv", "--no-project", "--python", self._made_from, str(self.folder)]
        if error := self._site.uv.run(command, self._site.settings.variables).error:
            raise CannotRun(State.INSTALL_FAILED, error)

    def _forget_builds(self, keeping: list[Done]) -> None:
        """Remove this environment's caches and copies, but for those of these steps."""
        used = {Path(step.cache) for step in keeping}
        used |= {copy.home for step in self._steps for copy in step.copies if keeping}
        for home in {self._site.copies, *(step.caches for step in self._steps)}:
            for path in set(home.glob("*")) - used:
                shutil.rmtree(path, ignore_errors=True)

    def _link_our_packages(self) -> None:
        """Give the environment the very copy that is running, and nothing that lies beside it."""
        links = self.folder / "linked"
        with writing(links):
            links.mkdir(exist_ok=True)
            for name in _OUR_PACKAGES:
                (links / name).unlink(missing_ok=True)
            for name, package in our_packages().items():
                (links / name).symlink_to(package)
            for site in self.folder.glob("lib/*/site-packages"):
                (site / "kernelgrid.pth").write_text(
                    f"import sys; sys.path.insert(0, {str(links)!a})\n{INSTALLED_FIRST}\n"
                )


def our_packages() -> dict[str, Path]:
    """The folder of each of our packages, in the copy that is running."""
    specs = filter(None, map(importlib.util.find_spec, _OUR_PACKAGES))
    return {spec.name: Path(spec.origin).resolve().parent for spec in specs if spec.origin}


def _mark(file: Path) -> str:
    """What changes with a file: its text, or for an archive, which may be huge, its time."""
    try:
        if file.suffix in (".whl", ".gz", ".zip"):
            return f"{file.stat().st_size} {file.stat().st_mtime_ns}"
        data = file.read_bytes()
    except OSError:
        return ""
    return hashlib.sha256(os.path.expandvars(data) if b"${" in data else data).hexdigest()

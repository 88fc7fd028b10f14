"""Carries out one step of `install`, so that all it builds is this environment's alone."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel

from kernelgrid.base.files import digest
from kernelgrid.config.schema import Step
from kernelgrid.environments.arguments import Argument, words_of
from kernelgrid.environments.bases.overlay import Overlay
from kernelgrid.environments.build_cache import BuildCache
from kernelgrid.environments.declarations import Declarations
from kernelgrid.environments.installer import Installer
from kernelgrid.environments.local_wheels import LocalWheels
from kernelgrid.environments.pip_settings import SOURCES, PipSettings
from kernelgrid.environments.relocation import Relocation
from kernelgrid.environments.site_packages import Installed, installed_in
from kernelgrid.environments.source_copy import SourceCopy, Work
from kernelgrid.environments.source_tree import SourceTree, top_of
from kernelgrid.environments.toolchain import toolchain_digest
from kernelgrid.environments.uv_process import Uv
from kernelgrid.model.words import CannotRun, State
from kernelgrid.protocol.entry import COPIES


@dataclass(frozen=True)
class Site:
    """What the steps of one environment have in common."""

    folder: Path
    root: Path
    uv: Uv
    settings: PipSettings
    in_place: bool
    overlay: Overlay | None

    @property
    def copies(self) -> Path:
        """Beside the environment, so that they outlast it."""
        return self.folder.parent.resolve() / COPIES / self.folder.name


class Done(BaseModel):
    """What is remembered of a step that was installed."""

    cache: str  # its folder, whose name is a digest of what the step began with
    beside: str  # a digest of the packages that it ended with
    has_builds: bool
    warnings: list[str]


class StepInstall:
    def __init__(self, site: Site, step: Step, number: int) -> None:
        self._site = site
        self._number = number
        self._variables = site.settings.variables | step.env
        self.declared = Declarations(step, site.root, site.settings.files)

    def install(
        self, earlier_sources: list[str], *, resolve: bool, say: Callable[[str], None]
    ) -> Done | None:
        """Install into a new environment. None means that the environment must be made again."""
        step = self.declared.step
        say(self._site.uv.redactor.mask(f"installing {', '.join(step.packages)}"))
        python = os.path.realpath(self._site.folder / "bin/python")
        began = digest(
            python, self._packages(), step.model_dump(), toolchain_digest(self._variables)
        )
        if self._site.overlay:
            began = digest(began, self._site.overlay.base.digest)
        cache = BuildCache(self._shared_cache, self.caches / began)
        context = digest(began, earlier_sources)
        # Only a copy that is unchanged since its wheel was made can do without a build.
        works = {
            copy: Work.NOTHING
            if cache.has_builds and copy.work(context) is Work.NOTHING
            else Work.BUILDING
            for copy in self.copies
        }
        for copy, work in works.items():
            copy.update(work)
        with self._installer(cache, fresh_pages=resolve) as installer:
            with tempfile.TemporaryDirectory() as scratch:
                # Any refresh makes uv build a folder again, unless its name is in pyproject.toml.
                # If a local wheel has changed meanwhile, the cache does not vouch for the build.
                refreshing = [] if Work.NOTHING in works.values() else self._refreshing(resolve)
                installer.install(self._words(works, Path(scratch)), refreshing)
            installed, beside = installed_in(self._site.folder), self._packages()
            if not cache.vouch_for(installed, beside):
                cache.clear()
                return None
        for copy, work in works.items():
            copy.finish(work, context, installed)
        has_builds = cache.has_builds or bool(self.declared.folders)
        warnings = installer.warnings
        return Done(
            cache=str(cache.folder), beside=beside, has_builds=has_builds, warnings=warnings
        )

    def follow_edits(
        self, done: Done, earlier_sources: list[str], say: Callable[[str], None]
    ) -> None:
        """Bring the step's folders up to their source, and leave every other package as it is."""
        context = digest(Path(done.cache).name, earlier_sources)
        for copy in self.copies:
            work = copy.work(context)
            own = copy.own(installed_in(self._site.folder))
            if work is Work.PACKING:
                own = [package for package in own if not package.is_editable]
            copy.update(work)
            if work is not Work.NOTHING:
                self._reinstall(own, done, say)
            copy.finish(work, context, installed_in(self._site.folder))
        in_place = set(self.declared.folders.values()).difference(self._places)
        installed = installed_in(self._site.folder)
        # Nothing tells whether a folder that is built in place has changed.
        self._reinstall(
            [one for one in installed if one.folder in in_place and not one.is_editable], done, say
        )

    @cached_property
    def copies(self) -> list[SourceCopy]:
        """One for each tree that has a folder to copy. Pure Python with -e needs none."""
        site = self._site
        if site.in_place:
            return []
        by_top: dict[Path, dict[Path, bool]] = defaultdict(dict)
        for argument, folder in self.declared.folders.items():
            by_top[top_of(folder, site.root.resolve())][folder] = argument.option == "-e"
        copies = []
        for top, folders in by_top.items():
            tree = SourceTree(top, list(folders), [site.root / "reports", site.copies.parents[1]])
            if tree.has_native_code or not all(folders.values()):
                copies.append(SourceCopy(tree, site.copies / f"{self._number}-{digest(str(top))}"))
        return copies

    @property
    def copied_folders(self) -> list[str]:
        return sorted(map(str, self._places))

    @cached_property
    def wheels(self) -> LocalWheels:
        def local(places: list[str]) -> list[Path]:
            paths = (Argument("-f", place).path(self._site.root) for place in places)
            return [path for path in paths if path]

        links = local(self._variables.get("UV_FIND_LINKS", "").split(","))
        indexes = " ".join(self._variables.get(name, "") for name in SOURCES if "INDEX" in name)
        places = [*indexes.split(), *self.declared.indexes, self.declared.step.index]
        return LocalWheels([*links, *self.declared.links], local(places))

    @property
    def caches(self) -> Path:
        """Where this environment's build caches are."""
        return self._shared_cache / "kernelgrid" / digest(str(self._site.folder))

    @cached_property
    def _shared_cache(self) -> Path:
        variables = self._variables | {"UV_NO_CACHE": "0"}
        outcome = self._site.uv.run(["cache", "dir"], variables)
        if outcome.error:
            raise CannotRun(State.INSTALL_FAILED, outcome.error)
        return (self._site.root / outcome.output.splitlines()[-1]).resolve()

    @property
    def _places(self) -> dict[Path, Path]:
        """The copy of each folder that has one."""
        return {
            folder: copy.place_of(folder) for copy in self.copies for folder in copy.tree.folders
        }

    @contextlib.contextmanager
    def _installer(self, cache: BuildCache, *, fresh_pages: bool) -> Iterator[Installer]:
        site, variables = self._site, {"UV_CACHE_DIR": str(cache.folder)}
        python = site.folder / "bin/python"
        cache.open(fresh_pages=fresh_pages)
        try:
            yield Installer(site.uv, python, site.settings, self.declared, variables, site.overlay)
        finally:
            cache.close()

    def _words(self, works: dict[SourceCopy, Work], scratch: Path) -> list[str]:
        """uv's arguments. It builds a folder afresh only if the command line names it."""
        relocation = Relocation(self.declared, self._places, scratch)
        kept = {
            f for copy, work in works.items() if work is Work.NOTHING for f in copy.tree.folders
        }
        rebuilt = [
            relocation.moved.get(argument, argument)
            for argument, folder in self.declared.folders.items()
            if folder not in kept
        ]
        arguments = relocation.arguments()
        return words_of([*arguments, *(one for one in rebuilt if one not in arguments)])

    def _refreshing(self, resolve: bool) -> list[str]:
        """Unless told to look again, uv takes a local wheel for the one that it saw last."""
        if resolve:
            return ["--refresh"]
        return [f"--refresh-package={name}" for name in sorted(self.wheels.names)]

    def _reinstall(self, packages: list[Installed], done: Done, say: Callable[[str], None]) -> None:
        if not packages:
            return
        say(f"installing {', '.join(package.name for package in packages)} again")
        cache = BuildCache(self._shared_cache, self.caches / Path(done.cache).name)
        folders = [Argument("-e" if one.is_editable else "", str(one.folder)) for one in packages]
        with self._installer(cache, fresh_pages=False) as installer:
            installer.reinstall(folders)
            cache.vouch_for(installed_in(self._site.folder), done.beside)

    def _packages(self) -> str:
        """A digest of what is installed. A folder's version is left out: edits may change it."""
        return digest(
            [
                one.name if one.folder else (one.name, one.version, one.origin, self._stamps(one))
                for one in installed_in(self._site.folder)
            ]
        )

    def _stamps(self, package: Installed) -> object:
        """What changes when the file that a package came from is made again."""
        noted = package.info / "uv_cache.json"  # uv's note of a local archive's time
        is_archive = "archive_info" in package.origin and noted.exists()
        return self.wheels.stamps(package), noted.read_text() if is_archive else ""

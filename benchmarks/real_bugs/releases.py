"""One environment with torch and Triton, and beside it a folder for each release under test."""

from __future__ import annotations

import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from kernelgrid.base.redact import Redactor
from kernelgrid.config import project as config
from kernelgrid.config.schema import Step
from kernelgrid.environments.declarations import Declarations
from kernelgrid.environments.installer import Installer
from kernelgrid.environments.pip_settings import PipSettings
from kernelgrid.environments.uv_process import Uv
from kernelgrid.environments.venv import Venv

ROOT = Path(__file__).parents[2]
# Older releases of fla use block pointers, which Triton 3.9 removed.
_SHARED = Step(packages=["triton==3.6.*", "einops", "hypothesis", "packaging"])


@dataclass(frozen=True)
class Release:
    package: str
    version: str

    def __str__(self) -> str:
        return f"{self.package}-{self.version}"


class Releases:
    """Installs what is not yet in `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()
        self._redactor = Redactor(os.environ)
        steps = [*config.load(config.DEFAULT_PATH, ROOT).env("cpu").install, _SHARED]
        venv = Venv(self._folder / "environment", ROOT, "", steps, self._redactor)
        venv.provide(refresh=False, say=lambda text: print(text, file=sys.stderr))
        self.python = venv.python

    def provide(self, release: Release) -> Path:
        """Return the folder that holds this release, and nothing else."""
        target = self._folder / str(release)
        if not target.exists():
            partial = self._folder / f"{release}.partial"  # so that half an install is not reused
            shutil.rmtree(partial, ignore_errors=True)
            step = Step(packages=[f"{release.package}=={release.version}"])
            uv, settings = Uv(ROOT, self._redactor), PipSettings(os.environ)
            installer = Installer(uv, self.python, settings, Declarations(step, ROOT), {})
            installer.install(["--no-deps", "--target", str(partial), *step.packages], [])
            partial.rename(target)
        return target

# /// script
# requires-python = ">=3.11"
# dependencies = [
#     "nox>=2026.8.10",
#     "packaging>=24",
#     "pydantic>=2.7",
#     "rich>=13.7",
#     "typing-extensions>=4.6",
#     "uv>=0.9",
# ]
# ///
"""`nox` runs the matrix; `nox -s tests lint` checks the project itself."""

import os
import sys
from pathlib import Path

import nox

# So that a bare `nox` works in a checkout with nothing installed.
sys.path[:0] = [str(Path(__file__).parent / folder) for folder in ("ci", "refs", "suites")]

from kernelgrid import config, sessions
from kernelgrid.schema import Step
from kernelgrid.venvs import Venv

sessions.register("ci/matrix.toml")


def tools(session: nox.Session) -> str:
    """The `cpu` environment's packages, this project and its tools; returns the bin folder."""
    groups = nox.project.dependency_groups(nox.project.load_toml("pyproject.toml"), "dev")
    cpu = config.load(config.DEFAULT_PATH, Path.cwd()).env("cpu")
    folder = session.cache_dir.parent.absolute() / "dev"
    venv = Venv(folder, Path.cwd(), "", [*cpu.install, Step(packages=["-e .", *groups])])
    venv.provide(refresh=False, say=session.log)
    session.env["PATH"] = f"{venv.python.parent}{os.pathsep}{os.environ['PATH']}"
    session.env["PYTHONDONTWRITEBYTECODE"] = None  # the tests start Python hundreds of times
    return str(venv.python.parent)


@nox.session(python=False, default=False)
def tests(session: nox.Session) -> None:
    """Run the project's own tests."""
    session.run(f"{tools(session)}/pytest", "-n", "auto", *session.posargs)


@nox.session(python=False, default=False)
def audit(session: nox.Session) -> None:
    """Try the suites on planted bugs, and on correct variants."""
    session.run(f"{tools(session)}/python", "-m", "benchmarks.audit", *session.posargs)


@nox.session(python=False, default=False)
def lint(session: nox.Session) -> None:
    """Check style, types and the direction of imports."""
    folder = tools(session)
    for command in ("ruff check", "ruff format --check", "mypy", "lint-imports"):
        tool, *arguments = command.split()
        session.run(f"{folder}/{tool}", *arguments)

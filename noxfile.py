# /// script
# requires-python = ">=3.11"
# dependencies = [
#     "beautifulsoup4>=4.13",
#     "junitparser>=4",
#     "nox>=2026.10.20",
#     "packaging>=24",
#     "pydantic>=2.7",
#     "rich>=13.7",
#     "tomlkit>=0.13",
#     "typing-extensions>=4.6",
#     "uv>=0.9",
# ]
# ///
"""`nox` runs the matrix; `nox -s tests lint` checks the project itself."""

import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

import nox

# So that a bare `nox` works in a checkout with nothing installed.
sys.path[:0] = [str(Path(__file__).parent / folder) for folder in ("ci", "refs", "suites")]

from kernelgrid import sessions
from kernelgrid.base.redact import Redactor
from kernelgrid.config import project as config
from kernelgrid.config.schema import Step
from kernelgrid.environments.venv import Venv
from kernelgrid.hardware.locks import machine_cores

sessions.register("ci/matrix.toml")


@nox.session(name="aiter-sim", python=False, default=False)
def aiter_sim(session: nox.Session) -> None:
    """Run aiter's own Triton kernels in the interpreter, posing as each chip."""
    for name in config.load(config.DEFAULT_PATH, Path.cwd()).envs:
        if name.startswith("aiter-sim-"):
            session.notify(name, session.posargs)


def install_tools(session: nox.Session) -> str:
    """Install the `cpu` environment's packages, this project and its tools. Returns their bin/."""
    groups = nox.project.dependency_groups(nox.project.load_toml("pyproject.toml"), "dev")
    return install_project(session, "dev", ["cpu"], groups)


def install_project(
    session: nox.Session, name: str, columns: Sequence[str], packages: Sequence[str] = ()
) -> str:
    """Install what `columns` need, this project and `packages` in .nox/NAME. Returns its bin/."""
    project = config.load(config.DEFAULT_PATH, Path.cwd())
    steps: list[Step] = []
    for column in columns:
        steps += [step for step in project.env(column).install if step not in steps]
    venv = Venv(
        session.cache_dir.parent.absolute() / name,
        Path.cwd(),
        "",
        [*steps, Step(packages=["-e .", *packages])],
        Redactor(os.environ),
        in_place=True,  # the tools must see the checkout itself
    )
    venv.provide(refresh=False, say=session.log)
    session.env["PATH"] = f"{venv.python.parent}{os.pathsep}{os.environ['PATH']}"
    session.env["PYTHONDONTWRITEBYTECODE"] = None  # the tests start Python hundreds of times
    return str(venv.python.parent)


def provide_programs(session: nox.Session) -> None:
    """Look for the programs that the tests need. Install them only as root, as in a container."""
    # Each Debian package, with the programs that would do in its place.
    programs = {
        "chromium": ["chromium", "google-chrome"],
        "curl": ["curl"],
        "gcc": ["gcc", "cc"],
        "git": ["git"],
        "jq": ["jq"],
    }
    missing = [package for package, names in programs.items() if not any(map(shutil.which, names))]
    if missing and os.geteuid() == 0 and shutil.which("apt-get"):
        session.run("apt-get", "update", silent=True)
        session.run("apt-get", "install", "--yes", "--no-install-recommends", *missing, silent=True)
    elif missing:
        session.warn(f"some tests will fail until you install: {', '.join(missing)}")


@nox.session(python=False, default=False)
def tests(session: nox.Session) -> None:
    """Run the project's own tests, but for those of `integration`."""
    # Whole files, so that each starts one browser; and in order, so that the quick tier is last.
    run_pytest(session, "-m", "not integration", "--dist=loadfile", "--no-loadscope-reorder")


@nox.session(python=False, default=False)
def integration(session: nox.Session) -> None:
    """Run the tests that mostly wait for other people's software: act, tox, Triton, builds."""
    session.env["ACT"] = provide_from_conda(session, "act", is_needed=False)
    only_e2e = "--ignore=tests/fast"  # which every worker would take seconds to import
    run_pytest(session, "-m", "integration", "--dist=worksteal", only_e2e)


def run_pytest(session: nox.Session, *options: str) -> None:
    provide_programs(session)
    pytest = f"{install_tools(session)}/pytest"
    workers = machine_cores() + 1  # one is usually waiting for a timeout
    one_thread = {"OMP_NUM_THREADS": "1"}  # torch's threads spin while they wait for a core
    session.run(pytest, "-n", str(workers), *options, *session.posargs, env=one_thread)


@nox.session(python=False, default=False)
def audit(session: nox.Session) -> None:
    """Try the suites on planted bugs, on correct variants, and on other people's kernels."""
    folder = install_project(session, "audit", ["torch-fused", "mlx", "onnxruntime"])
    session.run(f"{folder}/python", "-m", "benchmarks.audit", "--library-seeds=5", *session.posargs)


@nox.session(name="audit-own", python=False, default=False)
def audit_own(session: nox.Session) -> None:
    """Try kernel_test and assert_close on right and wrong kernels, as users write them."""
    session.run(f"{install_tools(session)}/python", "-m", "benchmarks.audit.own", *session.posargs)


@nox.session(name="real-bugs", python=False, default=False)
def real_bugs(session: nox.Session) -> None:
    """Try kernel_test on releases of other projects that have a known bug, and on their fixes."""
    python, folder = f"{install_tools(session)}/python", session.cache_dir.parent / "real-bugs"
    session.run(python, "-m", "benchmarks.real_bugs", "--folder", folder, *session.posargs)


@nox.session(python=False, default=False)
def bench(session: nox.Session) -> None:
    """Measure kernelgrid beside the tools that it stands on."""
    session.run(f"{install_tools(session)}/python", "-m", "benchmarks.speed", *session.posargs)


@nox.session(python=False, default=False)
def lint(session: nox.Session) -> None:
    """Check style, types, the direction of imports, and the workflows."""
    folder = install_tools(session)
    checks = ("ruff check", "ruff format --check", "mypy", "lint-imports")
    for command in (*checks, "zizmor --offline --persona=pedantic .github/workflows"):
        tool, *arguments = command.split()
        session.run(f"{folder}/{tool}", *arguments)
    session.run(provide_from_conda(session, "actionlint"))


def provide_from_conda(session: nox.Session, name: str, *, is_needed: bool = True) -> str:
    """Return the path of a program that has no wheel. A missing one comes from conda-forge."""
    prefix = session.cache_dir.absolute() / name
    program = shutil.which(name) or str(prefix / "bin" / name)
    if os.path.exists(program):
        return program
    if conda := next(filter(shutil.which, ("micromamba", "mamba", "conda")), None):
        channel = ("--override-channels", "--channel", "conda-forge")
        session.run(conda, "create", "--quiet", "--yes", "-p", prefix, *channel, name)
        return program
    remedy = f"put {name} on PATH; or micromamba or conda, to fetch it with"
    if is_needed:
        session.error(remedy)
    session.warn(f"some tests will fail until you {remedy}")
    return program

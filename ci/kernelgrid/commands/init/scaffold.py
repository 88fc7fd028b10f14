"""`kernelgrid init`: adds what a repository needs for a first matrix, and overwrites nothing."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import json
import os
import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from string import Template

from kernelgrid.base.errors import UsageError
from kernelgrid.base.files import write_all
from kernelgrid.commands.init import survey, workflow
from kernelgrid.commands.init.drafting import Draft
from kernelgrid.commands.init.toml_lines import line
from kernelgrid.config import toml as tomlfile
from kernelgrid.config.project import DEFAULT_PATH
from kernelgrid.config.schema import TRITON_CPU

_NOXFILE = Path("noxfile.py")
_SOURCE = Path("ci/kernelgrid.txt")
_REGISTER = 'import kernelgrid.sessions\n\nkernelgrid.sessions.register("ci/matrix.toml")\n'


def init(backend: str | None) -> Iterator[str]:
    """Add the missing files to the current folder, and yield what to tell the user."""
    if backend is not None and not all(part.isidentifier() for part in backend.split(".")):
        raise UsageError(f"{backend!r} is not the name of a module. Write one like my_backend.")
    source = _own_source()
    draft = Draft(Path.cwd(), backend)
    workflow_path = workflow.path()
    files = {
        _NOXFILE: _REGISTER,
        **_matrix_files(backend, draft),
        workflow_path: _template("kernelgrid", "workflow.yml"),
        _SOURCE: _source_file(source),
    }
    new = {path: text for path, text in files.items() if not os.path.lexists(path)}
    if DEFAULT_PATH in new:
        tomlfile.refuse_unwritable(new[DEFAULT_PATH], DEFAULT_PATH)
    write_all(new)
    for path in files:
        yield f"{'added' if path in new else 'kept '} {path.as_posix()}"

    if workflow_path not in new:
        yield from workflow.differences(workflow_path, files[workflow_path])
    yield from draft.notes() if DEFAULT_PATH in new else _matrix_advice(backend, draft)
    yield from _noxfile_advice(draft.name)
    yield from _setuptools_advice()
    yield from _gitignore_advice()
    if _SOURCE in new and not re.match(r"(git\+)?(https?|ssh)://", source):
        yield f"\nFor GitHub Actions, put a URL that its runners can reach in {_SOURCE}."
    yield "\nNow run: nox" if sys.platform == "linux" else "\nNow push, or run `nox` on Linux."


def _noxfile_advice(env: str) -> Iterator[str]:
    noxfile = survey.text_of(_NOXFILE)
    if "kernelgrid.sessions" in noxfile:
        return
    yield f"\nAdd this to {_NOXFILE}:\n\n{_indented(_REGISTER)}"
    if "nox.options.sessions" in noxfile:
        yield f"\nIt sets nox.options.sessions, so add {env} to that list, or run `nox -s {env}`."


def _matrix_advice(backend: str | None, draft: Draft) -> Iterator[str]:
    """Say what a matrix.toml that is kept seems to lack."""
    kept = survey.text_of(DEFAULT_PATH)
    if backend and backend not in kept:
        tables = f"{_template('kernelsuites', 'matrix.toml')}\n[envs.port]\n{draft.keys()}"
        yield f"\nAdd this to {DEFAULT_PATH}:\n\n{_indented(tables)}"
    elif draft.uses_triton and not re.search(rf"(?m)^[^#\n]*{TRITON_CPU}", kept):
        table = _indented(f"[envs.{draft.name}]\n{draft.keys()}")
        yield f"\nTo run Triton's kernels without a GPU, add this to {DEFAULT_PATH}:\n\n{table}"
    if draft.code.imports("kernelsuites.kernel_test") and "hypothesis" not in kept:
        yield f'\nkernel_test needs Hypothesis. Add "hypothesis" to `install` in {DEFAULT_PATH}.'


def _setuptools_advice() -> Iterator[str]:
    packages = survey.guessed_packages(Path.cwd())
    if not packages:
        return
    key = "packages.find.include" if Path(packages[0]).is_dir() else "py-modules"
    names = [f"{name}*" if Path(name).is_dir() else name for name in packages]
    yield "\nsetuptools would take reports/ for a package. Add this to pyproject.toml:\n"
    yield _indented(f"[tool.setuptools]\n{line(key, names)}")


def _gitignore_advice() -> Iterator[str]:
    ignored = survey.text_of(Path(".gitignore"))
    missing = [name for name in (".nox", "reports") if not re.search(rf"(?m)^/?{name}\b", ignored)]
    if missing:
        lines = "".join(f"{name}/\n" for name in missing)
        yield f"\nAdd this to .gitignore:\n\n{_indented(lines)}"


def _matrix_files(backend: str | None, draft: Draft) -> dict[Path, str]:
    """Draft matrix.toml, and any file that it needs."""
    files = {}
    tests = survey.pytest_arguments(Path.cwd())
    if backend:
        files[_module_path(backend)] = _template("kernelsuites", "backend.py.in")
    elif tests is None and not DEFAULT_PATH.exists():
        tests = ["tests"]
        files[Path("tests/test_example.py")] = _template("kernelgrid", "test_example.py.in")

    suites = []
    if tests is not None:
        suites.append(_pytest_suite(tests))
    if backend:
        suites.append(_template("kernelsuites", "matrix.toml"))
    matrix = Template(_template("kernelgrid", "matrix.toml")).substitute(
        suites="\n".join(suites),
        name=draft.name,
        keys=draft.keys(),
        versions=draft.versions_example(),
        hardware=draft.hardware_example().rstrip(),
    )
    return {DEFAULT_PATH: matrix, **files}


def _module_path(module: str) -> Path:
    """Choose the file for a new module: under src/, if its package is there."""
    path = Path(f"{module.replace('.', '/')}.py")
    package = module.partition(".")[0]
    return "src" / path if Path("src", package).is_dir() else path


def _pytest_suite(arguments: list[str]) -> str:
    return (
        "[suites.tests]\n"
        + line("pytest", arguments, 'its arguments; add "-m", "not gpu" to leave tests out')
        + line("timeout", 300, "seconds a test")
    )


def _source_file(source: str) -> str:
    return (
        "# Where the workflow gets kernelgrid. "
        "Never name it alone: an index may hold a stranger's package.\n"
        f"kernelgrid @ {source or 'git+URL@COMMIT'}\n"
    )


def _own_source() -> str:
    """Return the URL that this copy was installed from, without any login, if it is known."""
    try:
        record = importlib.metadata.distribution("kernelgrid").read_text("direct_url.json")
    except importlib.metadata.PackageNotFoundError:
        return ""
    if not record:
        return ""
    origin = json.loads(record)
    url = re.sub(r"^(https?://)[^/]*@", r"\1", origin["url"])
    vcs = origin.get("vcs_info")
    return f"{vcs['vcs']}+{url}@{vcs['commit_id']}" if vcs else url


def _template(package: str, name: str) -> str:
    spec = importlib.util.find_spec(package)  # not imported, since that may need torch
    assert spec
    assert spec.origin
    return Path(spec.origin).with_name("templates").joinpath(name).read_text("utf-8")


def _indented(text: str) -> str:
    return textwrap.indent(text.rstrip(), "    ")

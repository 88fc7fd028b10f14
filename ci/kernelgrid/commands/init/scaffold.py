"""`kernelgrid init`: adds what a repository needs for a first matrix, and overwrites nothing."""

from __future__ import annotations

import contextlib
import importlib.metadata
import importlib.util
import json
import os
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from string import Template

from kernelgrid.base.errors import UsageError
from kernelgrid.base.files import write_all
from kernelgrid.commands.init import survey
from kernelgrid.config.project import DEFAULT_PATH

_NOXFILE, _SOURCE = Path("noxfile.py"), Path("ci/kernelgrid.txt")
_REGISTER = 'import kernelgrid.sessions\n\nkernelgrid.sessions.register("ci/matrix.toml")\n'
# PyPI's build of torch brings gigabytes of CUDA with it.
_CPU_TORCH = '{ packages = ["torch"], index = "https://download.pytorch.org/whl/cpu" }'
_HINTS = (
    ' # its arguments; add "-m", "not gpu" to leave tests out\ntimeout = 300 # seconds a test\n'
)


def init(backend: str | None) -> Iterator[str]:
    """Works in the current folder. Yields what to tell the user."""
    if backend is not None and not all(part.isidentifier() for part in backend.split(".")):
        raise UsageError(f"{backend!r} is not the name of a module. Write one like my_backend.")
    source = _own_source()
    files = {_NOXFILE: _REGISTER, **_matrix(backend)}
    files[Path(".github/workflows/matrix.yml")] = _template("kernelgrid", "workflow.yml")
    files[_SOURCE] = (
        "# Where the workflow gets kernelgrid. "
        "Never name it alone: an index may hold a stranger's package.\n"
        f"kernelgrid @ {source or 'git+URL@COMMIT'}\n"
    )
    new = {path: text for path, text in files.items() if not os.path.lexists(path)}
    write_all(new)
    yield from (f"{'added' if path in new else 'kept '} {path}" for path in files)

    if "kernelgrid.sessions" not in survey.text_of(_NOXFILE):
        yield f"\nAdd this to {_NOXFILE}:\n\n{_indented(_REGISTER)}"
        if "nox.options.sessions" in survey.text_of(_NOXFILE):
            yield "\nIt sets nox.options.sessions, so add cpu to that list, or run `nox -s cpu`."
    if backend and DEFAULT_PATH not in new and backend not in survey.text_of(DEFAULT_PATH):
        tables = f"{_template('kernelsuites', 'matrix.toml')}\n[envs.port]\n{_env([], backend)}"
        yield f"\nAdd this to {DEFAULT_PATH}:\n\n{_indented(tables)}"
    if packages := survey.guessed_packages(Path.cwd()):
        key = "packages.find.include" if Path(packages[0]).is_dir() else "py-modules"
        names = [f"{name}*" if Path(name).is_dir() else name for name in packages]
        yield "\nsetuptools would take reports/ for a package. Add this to pyproject.toml:\n"
        yield _indented(f"[tool.setuptools]\n{key} = {_toml(names)}")
    ignored = survey.text_of(Path(".gitignore"))
    if missing := [
        f"{name}/" for name in (".nox", "reports") if not re.search(rf"(?m)^/?{name}\b", ignored)
    ]:
        yield f"\nAdd this to .gitignore:\n\n{_indented(os.linesep.join(missing))}"
    if _SOURCE in new and not re.match(r"(git\+)?(https?|ssh)://", source):
        yield f"\nFor GitHub Actions, put a URL that its runners can reach in {_SOURCE}."
    yield "\nNow run: nox"


def _matrix(backend: str | None) -> dict[Path, str]:
    """matrix.toml, and any file that it needs."""
    files = {}
    tests = survey.pytest_arguments(Path.cwd())
    if backend:
        folder = Path("src") if Path("src", backend.partition(".")[0]).is_dir() else Path()
        module = folder / f"{backend.replace('.', '/')}.py"
        files[module] = _template("kernelsuites", "backend.py.in")
    elif tests is None and not DEFAULT_PATH.exists():
        tests = ["tests"]
        files[Path("tests/test_example.py")] = _template("kernelgrid", "test_example.py.in")
    suites = [] if tests is None else [f"[suites.tests]\npytest = {_toml(tests)}{_HINTS}"]
    suites += [_template("kernelsuites", "matrix.toml")] if backend else []
    template = Template(_template("kernelgrid", "matrix.toml"))
    text = template.substitute(
        suites="\n".join(suites), env=_env(survey.requirements(Path.cwd()), backend)
    )
    return {DEFAULT_PATH: text, **files}


def _env(requirements: list[str], backend: str | None) -> str:
    steps = list(map(_toml, requirements))
    if has_torch := bool(backend) or survey.needs_torch(Path.cwd()):
        steps[:0] = [_CPU_TORCH, '"numpy"']
    entries = "".join(f"\n    {step}," for step in steps)
    lines = [f"install = [{entries}\n]" if steps else 'install = [] # such as "numpy", or "-e ."']
    if has_torch:
        lines.append('preload = ["torch"] # imported once, for all suites')
    if backend:
        lines.append(f"backend = {_toml(backend)}")
    if Path("src").is_dir() and not any(entry.startswith("-e") for entry in requirements):
        lines.append('pythonpath = ["src"]')
    return "\n".join(lines) + "\n"


def _own_source() -> str:
    """Where this copy was installed from, without any login."""
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        if text := importlib.metadata.distribution("kernelgrid").read_text("direct_url.json"):
            origin = json.loads(text)
            url = re.sub(r"^(https?://)[^/]*@", r"\1", origin["url"])
            vcs = origin.get("vcs_info")
            return f"{vcs['vcs']}+{url}@{vcs['commit_id']}" if vcs else url
    return ""


def _template(package: str, name: str) -> str:
    spec = importlib.util.find_spec(package)  # not imported, since that may need torch
    assert spec
    assert spec.origin
    return Path(spec.origin).with_name("templates").joinpath(name).read_text("utf-8")


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _indented(text: str) -> str:
    return textwrap.indent(text.rstrip(), "    ")

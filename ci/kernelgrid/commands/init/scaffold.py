"""`kernelgrid init`: adds what a repository needs for a first matrix, and overwrites nothing."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import json
import os
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from string import Template

import tomlkit
from tomlkit.items import Array

from kernelgrid.base.errors import UsageError
from kernelgrid.base.files import write_all
from kernelgrid.commands.init import survey
from kernelgrid.config import toml as tomlfile
from kernelgrid.config.project import DEFAULT_PATH

_NOXFILE = Path("noxfile.py")
_SOURCE = Path("ci/kernelgrid.txt")
_WORKFLOW = Path(".github/workflows/matrix.yml")
_REGISTER = 'import kernelgrid.sessions\n\nkernelgrid.sessions.register("ci/matrix.toml")\n'
# PyPI's build of torch brings gigabytes of CUDA with it.
_CPU_TORCH = {"packages": ["torch"], "index": "https://download.pytorch.org/whl/cpu"}


def init(backend: str | None) -> Iterator[str]:
    """Add the missing files to the current folder, and yield what to tell the user."""
    if backend is not None and not all(part.isidentifier() for part in backend.split(".")):
        raise UsageError(f"{backend!r} is not the name of a module. Write one like my_backend.")
    source = _own_source()
    needs = survey.needs(Path.cwd())
    files = {
        _NOXFILE: _REGISTER,
        **_matrix_files(backend, needs),
        _WORKFLOW: _template("kernelgrid", "workflow.yml"),
        _SOURCE: _source_file(source),
    }
    new = {path: text for path, text in files.items() if not os.path.lexists(path)}
    if DEFAULT_PATH in new:
        tomlfile.refuse_unwritable(new[DEFAULT_PATH], DEFAULT_PATH)
    write_all(new)
    for path in files:
        yield f"added {path}" if path in new else f"kept  {path}"

    yield from _noxfile_advice()
    if backend and DEFAULT_PATH not in new:
        yield from _backend_advice(backend, needs)
    if needs.hypothesis and DEFAULT_PATH not in new:
        yield from _hypothesis_advice()
    yield from _setuptools_advice()
    yield from _gitignore_advice()
    if _SOURCE in new and not re.match(r"(git\+)?(https?|ssh)://", source):
        yield f"\nFor GitHub Actions, put a URL that its runners can reach in {_SOURCE}."
    yield "\nNow run: nox"


def _noxfile_advice() -> Iterator[str]:
    noxfile = survey.text_of(_NOXFILE)
    if "kernelgrid.sessions" in noxfile:
        return
    yield f"\nAdd this to {_NOXFILE}:\n\n{_indented(_REGISTER)}"
    if "nox.options.sessions" in noxfile:
        yield "\nIt sets nox.options.sessions, so add cpu to that list, or run `nox -s cpu`."


def _backend_advice(backend: str, needs: survey.Needs) -> Iterator[str]:
    if backend not in survey.text_of(DEFAULT_PATH):
        suites = _template("kernelsuites", "matrix.toml")
        tables = f"{suites}\n[envs.port]\n{_env_keys([], backend, needs)}"
        yield f"\nAdd this to {DEFAULT_PATH}:\n\n{_indented(tables)}"


def _hypothesis_advice() -> Iterator[str]:
    if "hypothesis" not in survey.text_of(DEFAULT_PATH):
        yield f'\nkernel_test needs Hypothesis. Add "hypothesis" to `install` in {DEFAULT_PATH}.'


def _setuptools_advice() -> Iterator[str]:
    packages = survey.guessed_packages(Path.cwd())
    if not packages:
        return
    key = "packages.find.include" if Path(packages[0]).is_dir() else "py-modules"
    names = [f"{name}*" if Path(name).is_dir() else name for name in packages]
    yield "\nsetuptools would take reports/ for a package. Add this to pyproject.toml:\n"
    yield _indented(f"[tool.setuptools]\n{_line(key, names)}")


def _gitignore_advice() -> Iterator[str]:
    ignored = survey.text_of(Path(".gitignore"))
    missing = [name for name in (".nox", "reports") if not re.search(rf"(?m)^/?{name}\b", ignored)]
    if missing:
        lines = "".join(f"{name}/\n" for name in missing)
        yield f"\nAdd this to .gitignore:\n\n{_indented(lines)}"


def _matrix_files(backend: str | None, needs: survey.Needs) -> dict[Path, str]:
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
    env = _env_keys(survey.requirements(Path.cwd()), backend, needs)
    template = Template(_template("kernelgrid", "matrix.toml"))
    return {DEFAULT_PATH: template.substitute(suites="\n".join(suites), env=env), **files}


def _module_path(module: str) -> Path:
    """Choose the file for a new module: under src/, if its package is there."""
    path = Path(f"{module.replace('.', '/')}.py")
    package = module.partition(".")[0]
    return "src" / path if Path("src", package).is_dir() else path


def _pytest_suite(arguments: list[str]) -> str:
    return (
        "[suites.tests]\n"
        + _line("pytest", arguments, 'its arguments; add "-m", "not gpu" to leave tests out')
        + _line("timeout", 300, "seconds a test")
    )


def _env_keys(requirements: list[str], backend: str | None, needs: survey.Needs) -> str:
    """Draft the body of an environment's table."""
    needs_torch = bool(backend) or needs.torch
    hypothesis = ["hypothesis"] if needs.hypothesis else []
    install = _install_list([*hypothesis, *requirements], needs_torch)
    if install:
        lines = [_line("install", install)]
    else:
        lines = [_line("install", [], 'such as "numpy", or "-e ."')]
    if needs_torch:
        lines.append(_line("preload", ["torch"], "imported once, for all suites"))
    if backend:
        lines.append(_line("backend", backend))
    is_installed = any(entry.startswith("-e") for entry in requirements)
    if Path("src").is_dir() and not is_installed:
        lines.append(_line("pythonpath", ["src"]))
    return "".join(lines)


def _install_list(requirements: list[str], needs_torch: bool) -> Array:
    install = tomlkit.array()
    if needs_torch:
        torch = tomlkit.inline_table()
        torch.update(_CPU_TORCH)
        install.extend([torch, "numpy"])
    install.extend(requirements)
    return install.multiline(True)


def _line(key: str, value: Array | list[str] | str | int, comment: str = "") -> str:
    """Write one key of a TOML table. A dot in `key` goes down a level."""
    item = tomlkit.item(value)
    if comment:
        item.comment(comment)
    document = tomlkit.document()
    document.append(tomlkit.key(key.split(".")), item)
    return document.as_string()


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

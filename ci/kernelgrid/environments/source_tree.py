"""The files that project folders are built from, and those among them that a compiler reads."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path, PurePath

from kernelgrid.base.git import ask_git
from kernelgrid.config.foreign_toml import array, toml_of
from kernelgrid.environments.arguments import is_project

_NATIVE = re.compile(r".*\.(c|cc|cpp|cxx|c\+\+|cu|hip|sycl|pyx|rs|f|f90|s|zig)", re.IGNORECASE)
_INCLUDED = re.compile(
    r".*\.(h|hh|hpp|hxx|cuh|inc|inl|ipp|tpp|tcc|def|pxd|pxi|ptx|cl|i|td|proto|map|lds?|"
    r"in|j2|jinja2?|tmpl|patch|a|so(\.\d+)*|o|cubin|fatbin|hsaco|co)"
)
_SCRIPT = re.compile(
    r"pyproject\.toml|setup\.(py|cfg)|(hatch_|pdm_)?build\.(py|sh)|CMake\w+\.(txt|json)|"
    r".*\.(cmake|mk|bzl)|(GNUm|M|m)akefile|meson[._]\w+(\.txt)?|Cargo\.(toml|lock)|configure"
)
_BUILT_FOR_ONE_PYTHON = re.compile(r".*\.((cpython-[\w-]+|abi3)\.so|o)")
_OUTPUT_FOLDER = re.compile(r"__pycache__|node_modules|_skbuild|.*\.egg-info")
_MARKS_OUTPUT = {"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", "CMakeCache.txt", "meson-private"}
_ASIDE = {"tests", "test", "testing", "docs", "doc", "examples", "benchmarks"}
_PROSE = (".md", ".rst", ".log")


def top_of(folder: Path, root: Path) -> Path:
    """The tree that a folder's build may reach into, as `python/` does into `../csrc`."""
    start = root if folder.is_relative_to(root) else folder
    checkout = ask_git(start, "rev-parse", "--show-toplevel").strip()
    # A checkout that knows nothing of the folder, such as a home directory, is not its tree.
    return Path(checkout) if checkout and ask_git(start, "ls-files", ".") else start


def is_aside(path: str) -> bool:
    """Whether a file lies among tests, documents or examples."""
    return not _ASIDE.isdisjoint(PurePath(path).parts[:-1])


def is_binary(path: str) -> bool:
    return bool(re.search(r"\.(so(\.\d+)*|a|o)$", path))


class SourceTree:
    """The tree at `top`, for building `folders`. Paths are relative to `top`."""

    def __init__(self, top: Path, folders: Sequence[Path], skipped: Iterable[Path] = ()) -> None:
        self.top = top
        self.folders = folders
        self._skipped = set(skipped)
        self.links: dict[str, str] = {}  # folders that are symbolic links, with their targets
        scripts = (path for folder in folders for path in folder.iterdir())
        self.mentioned = set(re.findall(r"[\w.+-]+", _text_of(scripts)))
        self.files = sorted(self._walk(top))

    @property
    def has_native_code(self) -> bool:
        return any(_NATIVE.fullmatch(path) and not is_aside(path) for path in self.inputs)

    @cached_property
    def inputs(self) -> set[str]:
        """The files whose change calls for compiling."""
        related = [path for path in self.files if self._is_related(os.path.dirname(path))]
        scripts = [self.top / path for path in related if not is_aside(path)]
        names = set(re.findall(r"[\w.+-]+", _text_of(scripts)))
        # A pyproject.toml names Python files for linters. What a build runs, its code names.
        code = _text_of(script for script in scripts if script.name != "pyproject.toml")
        programs = set(re.findall(r"[\w-]+\.py\b", code))
        programs |= {f"{name}.py" for name in re.findall(r"(?:import|from) [\w.]*?(\w+)\s", code)}
        native_folders = {
            os.path.dirname(path)
            for path in related
            if _NATIVE.fullmatch(path) and not is_aside(path)
        }
        native_folders -= {"", *(str(folder.relative_to(self.top)) for folder in self.folders)}

        def is_input(path: str) -> bool:
            folder, name = os.path.split(path)
            if any(kind.fullmatch(name) for kind in (_NATIVE, _INCLUDED, _SCRIPT)):
                return True
            if name.endswith((".py", ".pyi")):
                is_packaged = (self.top / folder / "__init__.py").exists()
                return name in programs and not is_packaged and not is_aside(path)
            if name.endswith(_PROSE) or name.startswith(".") or is_aside(path):
                return False
            return folder in native_folders or (name in names and path not in self._ignored)

        return set(filter(is_input, related)) | set(self._cache_keys())

    @property
    def input_links(self) -> dict[str, str]:
        """The links to folders that may choose which source is built, with their targets."""
        return {
            name: target
            for name, target in self.links.items()
            if self._is_related(os.path.dirname(name))
            and not is_aside(name)
            and (name not in self._ignored or os.path.basename(name) in self.mentioned)
        }

    def _cache_keys(self) -> Iterator[str]:
        """The files that a project lists for uv, which may lie outside the tree."""
        known = set(self.files)
        for folder in self.folders:
            for key in array(toml_of(folder / "pyproject.toml"), "tool", "uv", "cache-keys"):
                pattern = key.get("file") if isinstance(key, dict) else key
                if not isinstance(pattern, str) or os.path.isabs(pattern):
                    continue
                with contextlib.suppress(ValueError, IndexError):  # for "**.c", "" and "."
                    found = (os.path.relpath(path, self.top) for path in folder.glob(pattern))
                    yield from (path for path in found if path in known or path.startswith("../"))

    def _is_related(self, place: str) -> bool:
        """False inside another project of the tree, unless the build mentions that project."""
        path = self.top / place
        if any(path.is_relative_to(folder) for folder in self.folders):
            return True
        for parent in (path, *path.parents):
            if any(folder.is_relative_to(parent) for folder in self.folders):
                break
            if is_project(parent) and parent.name not in self.mentioned:
                return False
        return True

    def _walk(self, folder: Path) -> Iterator[str]:
        try:
            entries = list(os.scandir(folder))
        except OSError:
            return
        for entry in entries:
            path = Path(entry.path)
            name = str(path.relative_to(self.top))
            if entry.name == ".git" and entry.is_dir():
                continue
            if entry.is_file():
                if not _is_left_by_a_tool(name) or name in self._tracked:
                    yield name
            elif not entry.is_dir() or self._is_left_out(path):
                continue
            elif entry.is_symlink() and not self._is_followed(path):
                self.links[name] = self._target_of(path)
            else:
                yield from self._walk(path)

    def _is_left_out(self, folder: Path) -> bool:
        """Whether a folder holds what a build or a tool has left, or data that git ignores."""
        if any(project.is_relative_to(folder) for project in self.folders):
            return False
        if folder in self._skipped or _OUTPUT_FOLDER.fullmatch(folder.name):
            return True
        try:
            names = os.listdir(folder)
        except OSError:
            return True
        if _MARKS_OUTPUT.intersection(names):
            return True
        is_ignored = f"{folder.relative_to(self.top)}/" in self._ignored
        if folder.name == "build":
            return is_ignored or any(re.match(r"(lib|temp|bdist)\b|build\.ninja", n) for n in names)
        if folder.name.startswith("."):
            # Without those that git tracks, a version that is made from git would say "dirty".
            inside = f"{folder.relative_to(self.top)}/"
            is_tracked = any(path.startswith(inside) for path in self._tracked)
            return not is_tracked and (is_ignored or folder.name not in (".cargo", *self.mentioned))
        is_at_a_top = folder.parent in (self.top, *self.folders)
        return is_ignored and is_at_a_top and folder.name not in self.mentioned

    def _is_followed(self, link: Path) -> bool:
        """A link out of the tree is read as a folder, if the build mentions it."""
        target = link.resolve()
        is_loop = any(parent.resolve().is_relative_to(target) for parent in link.parents)
        return link.name in self.mentioned and not target.is_relative_to(self.top) and not is_loop

    def _target_of(self, link: Path) -> str:
        target = link.resolve()
        return (
            os.path.relpath(target, link.parent) if target.is_relative_to(self.top) else str(target)
        )

    @cached_property
    def _tracked(self) -> set[str]:
        return set(ask_git(self.top, "ls-files", "-z", "--recurse-submodules").split("\0"))

    @cached_property
    def _ignored(self) -> set[str]:
        options = ("--others", "--ignored", "--exclude-standard", "--directory")
        return set(ask_git(self.top, "ls-files", "-z", *options).split("\0"))


def _is_left_by_a_tool(path: str) -> bool:
    """Whether a build or a test has written the file. Hypothesis does so in every run."""
    *folders, name = path.split(os.sep)
    return ".hypothesis" in folders or bool(_BUILT_FOR_ONE_PYTHON.fullmatch(name))


def _text_of(files: Iterable[Path]) -> str:
    """The text of the build scripts among these files."""
    scripts = (file for file in files if _SCRIPT.fullmatch(file.name) and file.is_file())
    return "\n".join(script.read_text(errors="replace") for script in scripts)

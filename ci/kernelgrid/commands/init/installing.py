"""Drafts an environment's `install`, and says what the user should know of it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from kernelgrid.commands.init import survey
from kernelgrid.commands.init.code import Code
from kernelgrid.commands.init.declared import Declared, parsed
from kernelgrid.commands.init.imports import imported_names, unconditional_packages
from kernelgrid.environments.declarations import named

Entry = str | dict[str, Any]  # a requirement, or a step

TRITONS = ("3.6", "3.7", "3.8", "3.9")  # those that the plugin takes
TORCH_INDEX = "https://download.pytorch.org/whl"
# PyPI's builds of these work only with its build of torch, which brings gigabytes of CUDA.
_BUILT_FOR_TORCH = ("torchvision", "torchaudio")
# Any other module's name may be a stranger's on an index.
_WELL_KNOWN = (
    *("Cython", "einops", "hypothesis", "jax", "nanobind", "numba", "numpy", "packaging"),
    *("pandas", "pybind11", "scipy", "transformers"),
)
_PACKAGES = {"skbuild": "scikit-build", "yaml": "pyyaml"}  # of modules that setup.py may import
_ALWAYS_THERE = {"_pytest", "kernelgrid", "kernelrefs", "kernelsuites", "pytest", "xdist"}
_BUILD_TOOLS = {"distutils", "pkg_resources", "setuptools", "wheel"}


class Install:
    """`torch` and `triton` say whether the tests need them, declared or not."""

    def __init__(self, declared: Declared, code: Code, *, has_backend: bool) -> None:
        self._declared = declared
        self._code = code
        self._required = declared.requirements()
        self._for_setup = self._imports_of_setup()
        self.triton = code.imports("triton")
        self.torch = (
            has_backend
            or self.triton
            or "torch" in self._for_setup
            or declared.names("torch")
            or any(map(code.imports, ("torch", "kernelsuites", *_BUILT_FOR_TORCH)))
        )
        self._unused = [name for name in _BUILT_FOR_TORCH if self._is_only_in_the_extra(name)]
        self._own = self._own_entries()
        # Where something is declared, a missing name is most likely a dependency's dependency.
        foreign = [] if self._own or declared.others else code.foreign_packages()
        given = {*_ALWAYS_THERE, "torch", "triton", *_BUILT_FOR_TORCH}
        self._undeclared = [name for name in foreign if name not in given]

    @property
    def installs_project(self) -> bool:
        return any(entry.startswith("-e") for entry in self._own)

    @property
    def triton_version(self) -> str:
        """The newest that suits both the plugin and the project. Empty, if none does."""
        wanted = [*named("triton", self._required), *named("triton", self._declared.locked())]
        for version in reversed(TRITONS):
            releases = [f"{version}.{patch}" for patch in range(10)]
            if any(all(release in one.specifier for one in wanted) for release in releases):
                return version
        return ""

    def for_cpu(self) -> list[Entry]:
        entries = [*self._torch_step(), *self.beside_torch()]
        if self.triton:
            pin = f"triton=={self.triton_version or TRITONS[-1]}.*"
            # In a step of its own, it replaces whichever the project's files have asked for.
            entries.append({"packages": [pin]} if self._own or self._declared.others else pin)
        return entries

    def beside_torch(self) -> list[Entry]:
        """List what every column needs, whichever build of torch it has."""
        first = ["numpy"] if self.torch else []
        if self._code.imports("kernelsuites.kernel_test"):
            first.append("hypothesis")
        first += [name for name in self._undeclared if name in _WELL_KNOWN]
        lock = [f"-c {self._declared.lock}"] if self._declared.lock else []
        if not (self._for_setup and self.installs_project):
            entries = [*first, *self._own, *self._declared.others]
            return [*dict.fromkeys(entries), *(lock if entries else [])]
        tools = self._declared.for_build or ["setuptools"]
        # The column has its torch, whichever the build would have fetched for itself.
        tools = [entry for entry in tools if not named("torch", parsed([entry]))]
        sdks = [self._package_for(name) for name in self._for_setup if name != "torch"]
        own, *rest = self._own
        before = [*first, *tools, *filter(None, sdks), *rest, *self._declared.others, *lock]
        build = {"packages": [own, *lock], "args": ["--no-build-isolation"]}
        return [*dict.fromkeys(before), build]

    def notes(self) -> Iterator[str]:
        declared = self._declared
        if declared.lock and (self._own or declared.others):
            yield f"Versions come from {declared.lock}, and follow it when it changes."
        if declared.copied:
            yield (
                "`install` has a copy of what Poetry or another tool lists for tests, since no "
                "installer reads that. Keep the two alike."
            )
        if self._unused:
            yield (
                f"`install` has a copy of the extra {declared.extra} without "
                f"{' and '.join(self._unused)}, which nothing imports and which must match torch's "
                "build."
            )
        if self.triton and not self.triton_version:
            yield (
                f"The project asks for a Triton outside {TRITONS[0]} to {TRITONS[-1]}, which the "
                f"plugin needs. So this column has {TRITONS[-1]}."
            )
        if self._for_setup and self.installs_project:
            yield (
                f"setup.py imports {', '.join(self._for_setup)}, so the project is built last, "
                "with --no-build-isolation."
            )
        if "CUDAExtension" in declared.script:
            yield (
                "setup.py names CUDAExtension. If it cannot build without CUDA, use the example "
                "of a column on hardware in place of this column."
            )

    def missing(self) -> list[str]:
        """List what is needed, but could not be given an entry."""
        for_setup = [name for name in self._for_setup if not self._package_for(name)]
        unknown = [name for name in self._undeclared if name not in _WELL_KNOWN]
        return [*self._declared.not_copied, *for_setup, *unknown]

    def _torch_step(self) -> list[Entry]:
        if not self.torch:
            return []
        used = [name for name in _BUILT_FOR_TORCH if name not in self._unused]
        used = [n for n in used if self._code.imports(n) or named(n, self._required)]
        packages = [f"{name}{self._limits(name)}" for name in ("torch", *used)]
        if self._declared.lock:
            packages.append(f"-c {self._declared.lock}")
        return [{"packages": packages, "index": f"{TORCH_INDEX}/cpu"}]

    def _limits(self, name: str) -> str:
        """A later step would replace a release that the project rules out, with PyPI's build."""
        clauses = {one for wanted in named(name, self._required) for one in wanted.specifier}
        limits = {str(one).partition("+")[0] for one in clauses if one.operator[0] != ">"}
        return str(SpecifierSet(",".join(sorted(limits))))

    def _own_entries(self) -> list[str]:
        """The entry that installs the project comes first."""
        declared = self._declared
        extra, copied = declared.extra, []
        if self._unused:
            listed = declared.whole_extra
            extra, copied = "", [e for e in listed if Requirement(e).name not in self._unused]
        would_build = declared.is_package and not survey.guessed_packages(declared.root)
        if declared.has_project and not would_build:  # so take only what it needs
            return [f"-r pyproject.toml --extra {extra}" if extra else "-r pyproject.toml", *copied]
        if declared.is_package:
            return [f"-e .[{extra}]" if extra else "-e .", *copied]
        return []

    def _is_only_in_the_extra(self, name: str) -> bool:
        """An extra called dev also holds what only examples and benchmarks use."""
        declared = self._declared
        if declared.extra != "dev" or not named(name, parsed(declared.whole_extra)):
            return False
        return not (
            self._code.imports(name) or named(name, declared.requirements(with_extra=False))
        )

    def _imports_of_setup(self) -> list[str]:
        """List what an isolated build would lack. A torch of its own would be the wrong one."""
        script = self._declared.script
        provided = parsed(self._declared.for_build)
        names = {
            name
            for name in unconditional_packages(script) - _BUILD_TOOLS
            if not (self._code.is_own(name) or named(_PACKAGES.get(name, name), provided))
        }
        return sorted(names | ({"torch"} & imported_names(script)))

    def _package_for(self, module: str) -> str:
        """Find the requirement that provides a module, if one is known to."""
        wanted = named(module, self._required)
        if wanted:
            return str(wanted[0])
        return module if module in (*_WELL_KNOWN, "torch", "triton") else ""

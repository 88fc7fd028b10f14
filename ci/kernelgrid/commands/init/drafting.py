"""Drafts the first column of matrix.toml, and examples of further ones that suit the project."""

from __future__ import annotations

import contextlib
import platform
import textwrap
from collections.abc import Iterator
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from kernelgrid.base.text import printable
from kernelgrid.base.wording import abbreviate
from kernelgrid.commands.init import selecting, survey
from kernelgrid.commands.init.code import Code
from kernelgrid.commands.init.declared import Declared
from kernelgrid.commands.init.installing import TORCH_INDEX, TRITONS, Entry, Install
from kernelgrid.commands.init.toml_lines import commented_out, line
from kernelgrid.config.foreign_toml import table
from kernelgrid.config.schema import TRITON_CPU

_MAX_ELEMENTS = "100000"
_PYTHONS = ("3.12", "3.13", "3.11", "3.14", "3.10")  # by how many SDKs have wheels for it
# torch.testing.assert_close imports the second on its first call, in each process.
_PRELOAD = ["torch", "torch.distributed.tensor"]


class Draft:
    """`name` is the column's. Where Triton is imported, its kernels run without a GPU."""

    def __init__(self, root: Path, backend: str | None) -> None:
        self._root = root
        self._backend = backend
        self._declared = Declared(root)
        self.code = Code(root)
        self._install = Install(self._declared, self.code, has_backend=bool(backend))
        self.uses_triton = self._install.triton
        self.name = "triton-cpu" if self.uses_triton else "cpu"

        self._markers = selecting.hardware_markers(root, self.code)
        kinds = set(self._markers.values())
        others = [] if kinds & {"cuda", "one-chip"} else sorted(kinds & {"neuron", "rocm"})
        self._vendor = others[0] if others else "cuda"
        self._poses_as_amd = self.uses_triton and self._vendor == "rocm"
        posed = {"gpu", "rocm" if self._poses_as_amd else "cuda"} if self.uses_triton else set()
        self._left_out = [name for name, kind in self._markers.items() if kind not in posed]
        self._deselected = list(selecting.distributed_tests(self.code)) if self.uses_triton else []
        self._ignored = self._paths_to_ignore()

    def keys(self) -> str:
        """Write the body of the column's table."""
        install = self._install.for_cpu()
        lines = [
            *self._python(),
            line("install", install, "" if install else 'such as "numpy", or "-e ."'),
            *self._own_code(),
            *self._interpreter(),
            *self._preload(),
        ]
        if arguments := self._pytest_arguments():
            lines.append(line("pytest", arguments, "leaves out what this column cannot run"))
        return "".join(lines)

    def versions_example(self) -> str:
        """It has the newest version too, since the first column's name gives none to compare."""
        sdk, versions = ("triton", TRITONS[-2:]) if self.uses_triton else ("numpy", ("2.2", "2.4"))
        return commented_out(
            f'[envs."{sdk}-{{version}}"]\n'
            + line("extends", self.name)
            + line("versions", list(versions))
            + line("also-install", [f"{sdk}=={{version}}.*"])
        )

    def hardware_example(self) -> str:
        """It extends nothing, since the first column's plugin, preload and -m would not suit it."""
        vendor, install = self._vendor, self._install.beside_torch()
        lines = [
            f"[envs.{vendor}]\n",
            line("hardware", {"vendor": vendor}, '"cuda", "rocm" or "neuron"; `arch` names a chip'),
            line("runs-on", ["self-hosted", vendor]),
        ]
        if vendor == "cuda":
            torch: Entry = {"packages": ["torch==2.13.0+cu130"], "index": f"{TORCH_INDEX}/cu130"}
            install = [torch, *install]
            lines += self._python()
        else:
            lines.append(line("base", "/opt/venv/bin/python", "the Python with the vendor's torch"))
        lines += [line("install", install), *self._own_code()]
        if vendor != "neuron":
            lines.append(line("health", "torch.cuda:synchronize"))
        return commented_out("".join(lines))

    def notes(self) -> Iterator[str]:
        """Say what was decided, and last what the user still has to do."""
        notes = [*self._triton_notes(), *self._install.notes()]
        if self._left_out:
            notes.append(
                f"Tests marked {' or '.join(self._left_out)} are left out, since they need "
                "hardware. ci/matrix.toml ends with an example of a column for them."
            )
        for why, paths in self._ignored.items():
            notes.append(f"Left out, {why}: {printable(abbreviate(paths, 5))}")
        if notes:
            yield f"\nThe column is {self.name}."
        for note in notes:
            yield textwrap.fill(
                note,
                100,
                break_long_words=False,
                break_on_hyphens=False,
                initial_indent="- ",
                subsequent_indent="  ",
            )
        if missing := self._install.missing():
            yield f"\nOne edit is left. Add to `install` what provides: {', '.join(missing)}"

    def _paths_to_ignore(self) -> dict[str, list[str]]:
        """List them by their reason, and none that lies in a folder which is listed."""
        by_make = selecting.ignored_by_make(self._root)
        sweep = f"since a test with over {selecting.MOST_CASES} cases would take hours"
        files = {
            "for want of a vendor's package": selecting.files_for_sdks(self.code, self._declared),
            sweep: selecting.sweeping_files(self.code) if self.uses_triton else (),
        }
        found = {"as by `make test`": by_make}
        for why, paths in files.items():
            found[why] = [one for one in paths if not any(map(Path(one).is_relative_to, by_make))]
        return {why: paths for why, paths in found.items() if paths}

    def _triton_notes(self) -> Iterator[str]:
        if not self.uses_triton:
            return
        yield (
            "Triton's kernels run on the CPU, which poses as a GPU. That is slow, so a test with "
            f"a tensor of over {_MAX_ELEMENTS} elements is unsupported. To start with a few tests, "
            "run `nox -- -k NAME`."
        )
        if self._deselected:
            yield "Tests that spawn a group of processes are left out, since they need real GPUs."
        if own := selecting.own_expression(self._root):
            yield f"pytest's addopts has -m {own!r}, which holds in this column too."

    def _python(self) -> Iterator[str]:
        """Choose one only if the project rules out the one that Nox runs on."""
        wanted = table(self._declared.pyproject, "project").get("requires-python", "")
        with contextlib.suppress(InvalidSpecifier):
            allowed = SpecifierSet(str(wanted), prereleases=True)
            fitting = [version for version in _PYTHONS if f"{version}.9" in allowed]
            if fitting and platform.python_version().rstrip("+") not in allowed:
                yield line("python", fitting[0], "for requires-python")

    def _own_code(self) -> Iterator[str]:
        if self._backend:
            yield line("backend", self._backend)
        folders = [name for name in survey.SOURCE_FOLDERS if (self._root / name).is_dir()]
        if folders and not self._install.installs_project:
            yield line("pythonpath", folders)

    def _interpreter(self) -> Iterator[str]:
        if self.uses_triton:
            yield line("plugins", [TRITON_CPU], "runs Triton's kernels without a GPU")
            chip = {"KERNELGRID_TRITON_CHIP": "gfx942"} if self._poses_as_amd else {}
            limit = {"KERNELGRID_TRITON_MAX_ELEMENTS": _MAX_ELEMENTS}
            yield line("env", chip | limit, "a test with a larger tensor is unsupported")

    def _preload(self) -> Iterator[str]:
        if not self._install.torch:
            return
        if variable := self.code.variable_for_torch():
            yield f"# No preload, since torch may read {variable}, which is set only later.\n"
        else:
            yield line("preload", _PRELOAD, "imported once, for all suites")

    def _pytest_arguments(self) -> list[str]:
        arguments = [f"--deselect={test}" for test in self._deselected]
        arguments += [f"--ignore={path}" for paths in self._ignored.values() for path in paths]
        if not self._left_out:
            return arguments
        own = selecting.own_expression(self._root)
        terms = [*([f"({own})"] if own else []), *(f"not {name}" for name in self._left_out)]
        return ["-m", " and ".join(terms), *arguments]

"""Shows in a result which of a library's own kernels ran."""

from __future__ import annotations

from collections.abc import Iterable

from kernelgrid.model.facts import notebook


def note_library_ops(names: Iterable[str]) -> None:
    earlier = filter(None, notebook().facts.properties.get("library_ops", "").split(", "))
    notebook().note(library_ops=", ".join(sorted({*earlier, *names})))

"""What a run saw of a suite's source, which tells a removed test from one that did not run."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Census:
    """The defaults describe a suite that matrix.toml has, and that the run did not look through."""

    is_taken: bool = False
    modules: tuple[str, ...] = ()  # what --pyargs names. No other module is looked at
    deselected: tuple[str, ...] = ()  # collected and dropped: cases, or whole functions or files
    uncollected: tuple[str, ...] = ()  # folders, files and definitions that pytest passed over
    digest: str = ""  # of the files that pytest read

"""How much of a suite a run looked at, and so which tests it shows to exist no longer."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from kernelgrid.model.test_ids import WHOLE_SUITE, file_of, row_name


@dataclass(frozen=True)
class Scope:
    """What pytest saw as it collected. The defaults describe a plain run of the whole suite."""

    is_narrowed: bool = False  # something besides the suite's own arguments may have picked tests
    is_partial: bool = False  # and the user's arguments did leave some out
    has_plugin_options: bool = False  # those can change which files and cases there are
    searched_everywhere: bool = True  # it looked for files wherever the suite does
    left_out: tuple[str, ...] = ()  # tests that it saw, and did not run
    read: tuple[str, ...] = ()  # files and folders, of which it saw all
    unread: tuple[str, ...] = ()  # files, folders and classes that failed or skipped themselves

    def gone(self, earlier: Iterable[str], current: Iterable[str]) -> set[str]:
        """Those of the `earlier` tests that are no longer part of the suite."""
        unseen = set(earlier).difference(current)
        if not self.is_narrowed:
            return unseen
        unseen.difference_update(self.left_out, self.unread)
        if self.is_partial or self.left_out:
            unseen.discard(WHOLE_SUITE)  # it stands until the whole suite has run again
        read = set(self.read)
        rows = {row_name(test) for test in (*current, *self.left_out)}
        inside_unread = tuple(place + joint for place in self.unread for joint in ("::", "/", "."))

        def is_gone(test: str) -> bool:
            if test.startswith(inside_unread):
                return False
            if self.has_plugin_options:
                return test == WHOLE_SUITE or (file_of(test) in read and row_name(test) not in rows)
            return self.searched_everywhere or file_of(test) in read

        return set(filter(is_gone, unseen))

"""Puts releases in a line, and words a range of them for expected.toml. It does no I/O."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from kernelgrid.commands.bisect.search import Finding


def line_of(
    offered: Collection[Version], old: Version, new: Version, label: str | None
) -> list[Version]:
    """The releases from one end to the other, spelt as they are published.

    Builds of one release, such as 2.1+cpu and 2.1+cu128, count once: as the one with the ends'
    label, or else `label`, or else the one that uv would pick. But ends with two different labels
    ask for every build.
    """
    builds = defaultdict(list)
    for version in sorted(offered):
        builds[Version(version.public)].append(version)
    label = old.local or new.local or label

    def chosen(release: Version) -> Version:
        found = builds.get(release) or [release]
        return next((one for one in found if one.local == label and label), found[-1])

    def spelt(end: Version) -> Version:
        return next((one for one in offered if one == end), end) if end.local else chosen(end)

    first, last = spelt(old), spelt(new)
    takes_all = old.local and new.local and old.local != new.local
    between = offered if takes_all else map(chosen, builds)
    return [first, *sorted(one for one in between if first < one < last), last]


def failing_range(name: str, line: Sequence[str], finding: Finding) -> str:
    """A `when` that holds for the releases on the failing side, and for none on the other."""
    before, after = Version(finding.before), Version(finding.suspects[-1])
    if finding.is_break:
        bound, others = f">={after.public}", line[: line.index(finding.suspects[-1])]
    else:
        bound, others = f"<{after.public}", line[line.index(finding.before) + 1 :]
        # `<2.0` leaves out 2.0rc1 too, and would speak for releases that could not be tried.
        if len(finding.suspects) > 1 or not _holds(bound, str(before)):
            bound = f"<={before.public}"
    # A bound cannot tell two builds of one release apart.
    return ",".join([name + bound, *(f"!={one}" for one in others if _holds(bound, one))])


def _holds(bound: str, version: str) -> bool:
    return SpecifierSet(bound).contains(version, prereleases=True)

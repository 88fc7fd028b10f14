"""One run of one environment: when, on what, and of which source."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from kernelgrid.model.census import Census
from kernelgrid.model.shards import Cases, Shard
from kernelgrid.model.words import Evidence, State


@dataclass(frozen=True)
class Run:
    """Other tools' results have a run too, of which only `env` is known."""

    env: str
    id: str = ""
    started: str = ""  # in ISO 8601 and UTC, so that the text sorts by time
    command: str = ""  # what repeats it, up to and including pytest's arguments
    state: State = State.RAN
    reason: str = ""
    evidence: Evidence = Evidence.UNVERIFIED
    commit: str = ""
    edits: str = ""  # a digest of what was not committed
    template: str = ""  # the table that declares it, such as "triton-{version}"
    axes: Mapping[str, str] = field(default_factory=dict)  # what fills that in
    setup: str = ""  # a digest of all else that can change a result
    vendor: str = ""
    chip: str = ""
    driver: str = ""
    sdk: tuple[str, ...] = ()  # the packages whose versions are worth showing
    versions: Mapping[str, str] = field(default_factory=dict)
    shard: Shard = field(default_factory=Shard)
    split: str = ""  # a digest of the durations that the shards were balanced by
    is_partial: bool = False  # it left out some of its shard's tests
    not_selected: tuple[str, ...] = ()  # the suites that `on` or `paths` left out
    scripts: tuple[str, ...] = ()  # the suites that are commands, and so run only as a whole
    needs_proof: bool = False  # each result must earn `device`; the first release gave it to all
    cases: Cases = field(default_factory=Cases)  # what a shard found, before it took its part
    census: Mapping[str, Census] = field(default_factory=dict)  # for each suite of matrix.toml

    @property
    def source(self) -> tuple[str, str]:
        """Equal for two runs of the same code."""
        return self.commit, self.edits

    @property
    def source_name(self) -> str:
        name = self.commit or "an unknown commit"
        return f"{name} (edits {self.edits[:6]})" if self.edits else name

    @property
    def is_full(self) -> bool:
        """Whether it came to every test of its shard."""
        return self.ran_all_selected and not self.not_selected

    @property
    def ran_all_selected(self) -> bool:
        return self.state is State.RAN and not self.is_partial

    @property
    def sdk_versions(self) -> list[str]:
        return [f"{name} {self.versions[name]}" for name in self.sdk if name in self.versions]


NO_RUN = Run("")


def unrecorded_run(id: str, later: Run) -> Run:
    """An earlier run of which the first release kept only the id. No id means another tool."""
    if not id:
        return Run(later.env)
    launcher, dashes, _ = f"{later.command} ".partition(" -- ")
    command = f"{launcher} --" if dashes else ""
    return replace(later, id=id, started="", commit="", edits="", command=command, is_partial=True)


def latest_of_each_shard(runs: Iterable[Run], count: int) -> list[Run]:
    """From runs that come newest first, the latest for each shard of a split in `count`."""
    latest: dict[int, Run] = {}
    for run in runs:
        if run.shard.count == count:
            latest.setdefault(run.shard.number, run)
    return list(latest.values())


def full_set(runs: Iterable[Run]) -> list[Run]:
    """From runs that come newest first, the latest that came to every test between them."""
    full = [run for run in runs if run.is_full]
    for count in dict.fromkeys(run.shard.count for run in full):
        shards = latest_of_each_shard(full, count)
        if len(shards) == count:
            return shards
    return []

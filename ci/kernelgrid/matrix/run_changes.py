"""Says what was new in one run, beside an earlier run of the same environment."""

from __future__ import annotations

from kernelgrid.base.wording import abbreviate
from kernelgrid.model.runs import Run

_MOST_PACKAGES = 3


def new_set_up(before: Run, after: Run) -> str:
    """Such as "triton 3.6.0 -> 3.7.0", with the SDK's packages first. Empty if nothing is new."""
    if before.setup and before.setup == after.setup:
        return ""  # the project's own version may differ, but that comes with the commit
    was, now = _parts(before), _parts(after)
    names = [name for name in now if was.get(name) and now[name] and was[name] != now[name]]
    names.sort(key=lambda name: name not in after.sdk)
    if names:
        return abbreviate((f"{name} {was[name]} -> {now[name]}" for name in names), _MOST_PACKAGES)
    if before.setup == after.setup:
        return ""
    added = [f"{name} added" for name in after.versions if name not in before.versions]
    removed = [f"{name} removed" for name in before.versions if name not in after.versions]
    is_known = before.versions and after.versions
    return abbreviate([*added, *removed] if is_known else [], _MOST_PACKAGES) or "another set-up"


def day(run: Run) -> str:
    return f"{run.started[:16].replace('T', ' ')} UTC"


def label(run: Run) -> str:
    """Its commit; or its time, where the commit is not known."""
    return run.commit or day(run)


def _parts(run: Run) -> dict[str, str]:
    return {"chip": run.chip, "driver": run.driver, **run.versions}

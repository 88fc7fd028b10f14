"""What `kernelgrid plan` prints, read back."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

from kernelgrid.base.errors import UsageError
from kernelgrid.base.text import printable

NOT_SELECTED = "not-selected"


@dataclass(frozen=True)
class Planned:
    envs: list[str]  # those with a job
    optional: frozenset[str]  # those of them that are not required
    not_selected: dict[str, str]  # the others that `on` or `paths` left out, each with the reason


def load(path: Path) -> Planned:
    try:
        plan = json.loads(path.read_bytes())
        jobs = plan["include"]
        planned = Planned(
            list(dict.fromkeys(str(job["env"]) for job in jobs)),
            frozenset(str(job["env"]) for job in jobs if job.get("optional") is True),
            {printable(name): printable(why) for name, why in plan.get(NOT_SELECTED, {}).items()},
        )
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror}") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        planned = None
    if not planned or not (planned.envs or planned.not_selected):
        raise UsageError(f"{path}: this is not what `kernelgrid plan` prints")
    return planned

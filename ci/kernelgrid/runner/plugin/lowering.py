"""Words why a suite gets fewer workers than its `-n` asks for, and what would give it more."""

from __future__ import annotations

import math

from kernelgrid.base.wording import plural
from kernelgrid.protocol.plan import Job


def why_fewer_workers(job: Job, wanted: int) -> str:
    """For a suite on hardware, whose job has fewer slots than `wanted`."""
    assert job.suite
    suite, plan = job.suite, job.plan
    possible = len(plan.devices) // suite.devices
    held = plural(job.held * suite.devices, "device")
    if job.held < possible:
        held = f"{job.held * suite.devices} of {plural(len(plan.devices), 'device')}"

    remedies = []
    reachable = job.held  # once the other remedies are taken
    if plan.jobs and plan.jobs < wanted:
        remedies.append(f"pass --jobs {wanted}")
        reachable = possible
    if suite.workers and suite.workers < wanted and possible * suite.per_device > len(job.slots):
        remedies.append(f"set the suite's workers = {wanted}")
        reachable = possible
    must_share_more = reachable * suite.per_device < wanted
    if must_share_more and suite.why_not_shared:
        return f"it has {held}. {suite.why_not_shared}. For more, use more devices, or shards"
    if must_share_more:
        remedies.append(f"set per-device = {math.ceil(wanted / reachable)} in matrix.toml")
    remedy = " and ".join(remedies) or "raise --jobs, which all suites share"
    return f"it has {held}, and per-device is {suite.per_device}. For {wanted} workers, {remedy}"

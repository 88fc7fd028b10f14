"""`kernelgrid plan`: the job matrix of a GitHub Actions workflow."""

from __future__ import annotations

import argparse
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kernelgrid.base.errors import Exit, UsageError
from kernelgrid.base.files import writing
from kernelgrid.base.wording import suggest
from kernelgrid.commands.changed_option import add_changed_option, changed_paths
from kernelgrid.commands.project_option import add_config_option, required_project
from kernelgrid.config.job_keys import EVENTS, RunnerGroup
from kernelgrid.config.project import Project
from kernelgrid.config.schema import Env
from kernelgrid.config.selection import LeftOut, Occasion, left_out
from kernelgrid.environments.container_options import job_container
from kernelgrid.model.shards import Shard
from kernelgrid.storage.plan_json import NOT_SELECTED

_MOST_JOBS = 256  # GitHub's limit
_HOSTED, _SELF_HOSTED = "ubuntu-latest", "self-hosted"
# What a job keeps back from its session, to set itself up and to upload.
_RESERVE_SECONDS, _RESERVE_SHARE = 15 * 60, 0.25


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_option(parser)
    parser.add_argument(
        "--pools",
        default="all",
        metavar="LABELS",
        help="labels or groups of the self-hosted runners to use; or none. Default: all",
    )
    parser.add_argument("--event", metavar="NAME", help="only what `on` selects, such as for push")
    parser.add_argument(
        "--label", action="append", default=[], metavar="L", help="of the pull request; repeatable"
    )
    add_changed_option(parser)


def main(args: argparse.Namespace) -> Exit:
    project = required_project(args)
    occasion = Occasion(_event(args), args.label, changed_paths(args, project))
    jobs = plan(project, args.pools, occasion)
    with writing(Path("/dev/stdout")):  # a program needs this, so it must not be lost in silence
        print(json.dumps(jobs), flush=True)
    return Exit.OK


def _event(args: argparse.Namespace) -> str:
    if args.event is None:
        return "pull_request" if args.label else ""
    if args.event not in EVENTS:
        raise UsageError(f"`on` knows no event {args.event!r}. {suggest(args.event, EVENTS)}")
    return str(args.event)


def plan(project: Project, pools: str, occasion: Occasion) -> dict[str, Any]:
    """`pools` has the labels of the self-hosted runners that exist, or is `all` or `none`."""
    offered = sorted({pool for env in project.envs.values() for pool in _pools_of(env)})
    switched_on = _switched_on(pools, offered)
    needs = {name: env.unmet_need(os.environ) for name, env in project.envs.items()}
    if all(needs.values()):
        raise UsageError(f"no environment can run: {next(iter(needs.values()))}")

    jobs: list[dict[str, Any]] = []
    not_selected = {}
    for name, env in project.envs.items():
        idle = left_out(project, name, occasion)
        has_runner = not _pools_of(env) or not switched_on.isdisjoint(_pools_of(env))
        if idle.reason:
            not_selected[name] = idle.reason
        elif has_runner and not needs[name]:
            jobs += _jobs(name, env, idle)
    if len(jobs) > _MOST_JOBS:
        raise UsageError(
            f"that is {len(jobs)} jobs, and GitHub runs at most {_MOST_JOBS} from one matrix. "
            "Lower 'shards', or switch on fewer pools."
        )
    if not_selected:  # otherwise left out, since GitHub would take any other key for an axis
        return {"include": jobs, NOT_SELECTED: not_selected}
    if not jobs:
        raise UsageError(f"every environment needs a pool that is off: {', '.join(offered)}")
    return {"include": jobs}


def _switched_on(pools: str, offered: list[str]) -> set[str]:
    names: set[str] = set()
    for part in map(str.strip, pools.split(",")):
        names.update([part] if part in offered else part.split())  # a group's name may have spaces
    if unknown := names - {"all", "none", *offered}:
        pool = min(unknown)
        raise UsageError(f"no environment runs on {pool!r}. {suggest(pool, ['all', *offered])}")
    return set(offered) if "all" in names else names


def _jobs(name: str, env: Env, idle: LeftOut) -> Iterator[dict[str, Any]]:
    seconds = env.job_timeout * 60
    runners = env.runs_on
    keys = {
        "runs-on": _group(runners) if isinstance(runners, RunnerGroup) else _labels(env),
        "job-timeout": env.job_timeout,
        "deadline": f"{seconds - min(_RESERVE_SECONDS, round(seconds * _RESERVE_SHARE))}s",
        "container": job_container(env),
        "optional": not env.required,
        NOT_SELECTED: " ".join(idle.suites),
    }
    keys = {key: value for key, value in keys.items() if value}
    for shard in (Shard(number, env.shards) for number in range(1, env.shards + 1)):
        yield {"name": name + shard.suffix, "env": name, "shard": str(shard), **keys}


def _pools_of(env: Env) -> list[str]:
    """The names that switch its runners on; none, if GitHub always has such a runner."""
    if isinstance(env.runs_on, RunnerGroup):
        return [env.runs_on.group, *env.runs_on.labels]
    labels = _labels(env)
    return labels if env.hardware or _SELF_HOSTED in labels else []


def _group(runners: RunnerGroup) -> dict[str, Any]:
    return runners.model_dump(exclude_defaults=True)


def _labels(env: Env) -> list[str]:
    if env.hardware and not env.runs_on:
        return [_SELF_HOSTED, env.hardware.label]
    return env.runs_on or [_HOSTED]

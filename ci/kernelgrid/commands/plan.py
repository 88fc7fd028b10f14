"""`kernelgrid plan`: the job matrix of a GitHub Actions workflow."""

from __future__ import annotations

import argparse
import json
import os
import re
from pathlib import Path
from typing import Any

from kernelgrid.base.errors import Exit, UsageError
from kernelgrid.base.files import writing
from kernelgrid.base.wording import suggest
from kernelgrid.commands.project_option import add_config_option, required_project
from kernelgrid.config.project import Project
from kernelgrid.config.schema import Env
from kernelgrid.model.shards import Shard

_MOST_JOBS = 256  # GitHub's limit
_HOSTED, _SELF_HOSTED = "ubuntu-latest", "self-hosted"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_option(parser)
    parser.add_argument(
        "--pools",
        default="all",
        metavar="LABELS",
        help="labels of the self-hosted runners to use; or none. Default: all",
    )


def main(args: argparse.Namespace) -> Exit:
    jobs = plan(required_project(args), args.pools)
    with writing(Path("/dev/stdout")):  # a program needs this, so it must not be lost in silence
        print(json.dumps(jobs), flush=True)
    return Exit.OK


def plan(project: Project, pools: str) -> dict[str, Any]:
    """`pools` has the labels of the self-hosted runners that exist, or is `all` or `none`."""
    labels = {name: _labels(env) for name, env in project.envs.items()}
    pooled = {name for name, env in project.envs.items() if env.hardware}
    pooled |= {name for name in labels if _SELF_HOSTED in labels[name]}
    offered = sorted({label for name in pooled for label in labels[name]})
    switched_on = set(re.findall(r"[^\s,]+", pools)) - {"none"}
    if unknown := switched_on - {"all", *offered}:
        pool = min(unknown)
        raise UsageError(f"no environment runs on {pool!r}. {suggest(pool, ['all', *offered])}")
    needs = {name: env.unmet_need(os.environ) for name, env in project.envs.items()}
    ready = {name for name, need in needs.items() if not need}
    if not ready:
        raise UsageError(f"no environment can run: {next(iter(needs.values()))}")

    jobs = [
        {
            "name": name + shard.suffix,
            "env": name,
            "shard": str(shard),
            "runs-on": labels[name],
        }
        for name, env in project.envs.items()
        if name in ready and (name not in pooled or switched_on & {"all", *labels[name]})
        for shard in (Shard(number, env.shards) for number in range(1, env.shards + 1))
    ]
    if len(jobs) > _MOST_JOBS:
        raise UsageError(
            f"that is {len(jobs)} jobs, and GitHub runs at most {_MOST_JOBS} from one matrix. "
            "Lower 'shards', or switch on fewer pools."
        )
    if not jobs:
        raise UsageError(f"every environment needs a pool that is off: {', '.join(offered)}")
    return {"include": jobs}


def planned_envs(path: Path) -> list[str]:
    try:
        names = [str(job["env"]) for job in json.loads(path.read_bytes())["include"]]
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror}") from None
    except (ValueError, LookupError, TypeError, RecursionError):
        names = []
    if not names:
        raise UsageError(f"{path}: this is not what `kernelgrid plan` prints")
    return list(dict.fromkeys(names))


def _labels(env: Env) -> list[str]:
    if env.hardware and not env.runs_on:
        return [_SELF_HOSTED, env.hardware.label]
    return env.runs_on or [_HOSTED]

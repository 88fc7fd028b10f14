"""`kernelgrid base`: finds the earlier runs on GitHub that this one builds on.

It prints the outputs of a step. Only a run of a commit that HEAD contains can be one of them,
so nothing that the default branch has done since can judge a change.
"""

from __future__ import annotations

import argparse
import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from kernelgrid.base.errors import Error, Exit, UsageError
from kernelgrid.base.files import writing
from kernelgrid.base.git import ask_git
from kernelgrid.commands.github_api import Repository, Upload

_BASELINE, _HISTORY = "baseline", "history"  # the artifacts
_SHORT = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "artifact", choices=(_BASELINE, _HISTORY), help="which of the workflow's artifacts to find"
    )


def main(args: argparse.Namespace) -> Exit:
    change = Change(_variable("GITHUB_EVENT_NAME"), _event())
    url = f"{_variable('GITHUB_API_URL')}/repos/{_variable('GITHUB_REPOSITORY')}"
    repository = Repository(url, os.environ.get("GITHUB_TOKEN", ""), change.default_branch)
    this_run = _variable("GITHUB_RUN_ID")
    try:
        uploads, has_failed = change.candidates(repository.uploads(args.artifact)), False
    except Error as error:
        print(f"kernelgrid: {error}", file=sys.stderr)
        uploads, has_failed = [], True

    if args.artifact == _HISTORY:
        outputs = history_outputs(uploads)
    else:
        # Or a second attempt would be compared with the first, and find no regression.
        others = [upload for upload in uploads if str(upload.run) != this_run]
        outputs = baseline_outputs(change, others[0] if others else None)
    outputs["failed"] = "true" if has_failed else "false"
    with writing(Path("/dev/stdout")):
        print("\n".join(f"{name}={value}" for name, value in outputs.items()), flush=True)
    return Exit.OK


class Change:
    """The commit that is checked out, and the event that brought it."""

    def __init__(self, event_name: str, event: Any) -> None:
        self.default_branch = str(event["repository"]["default_branch"])
        self.is_push = event_name == "push"
        self.is_proposed = event_name in ("pull_request", "merge_group")
        # Each commit is listed before its parents.
        self.ancestors = ask_git(Path(), "rev-list", "--topo-order", "HEAD").split()
        if not self.ancestors:
            raise UsageError("this needs git, and a checkout with its history")
        self.base = self._base(event)  # the newest commit that is no part of it; or ""

    def _base(self, event: Any) -> str:
        if request := event.get("pull_request"):
            parents = ask_git(Path(), "rev-parse", "HEAD^@").split()
            # GitHub's merge commit. The event's base may be older than the one that was merged.
            if parents[1:] == [request["head"].get("sha")]:
                return parents[0]
            return _common_ancestor(request["base"]["sha"], "HEAD")
        if group := event.get("merge_group"):
            return _common_ancestor(group["base_sha"], "HEAD")
        return _common_ancestor(event.get("before", ""), "HEAD")

    def candidates(self, pages: Iterable[list[Upload]]) -> list[Upload]:
        """Those of commits that HEAD contains. The nearest commit is first, and its latest run."""
        distances = {commit: distance for distance, commit in enumerate(self.ancestors)}
        seen: list[Upload] = []
        for page in pages:
            seen = sorted([*seen, *page], reverse=True)
            if found := [upload for upload in seen if upload.commit in distances]:
                return sorted(found, key=lambda upload: distances[upload.commit])
        if self.is_proposed:
            return []
        # A forced push has replaced every commit that was tested. The branch goes on from them.
        known = set(ask_git(Path(), "rev-list", "--all").split())
        return [upload for upload in seen if upload.commit not in known]


def baseline_outputs(change: Change, baseline: Upload | None) -> dict[str, str]:
    """`changed` is the commit since which `paths` apply."""
    changed = change.base
    if change.is_push and baseline:
        # GitHub drops a waiting run for a newer one, so earlier pushes may be untested too.
        changed = _common_ancestor(changed, baseline.commit)
    run = str(baseline.run) if baseline else ""
    return {"run": run, "changed": changed, "note": _note(change, baseline)}


def _note(change: Change, baseline: Upload | None) -> str:
    if not baseline:
        return "No earlier commit of the default branch has a stored run, so nothing is compared."
    commit, base = baseline.commit[:_SHORT], change.base[:_SHORT]
    if not change.is_proposed or not base:
        return f"Compared with the run of {commit}."
    if commit == base:
        return f"Compared with the run of {commit}, the base of this change."
    return (
        f"The base of this change, {base}, has no stored run. Compared with the run of {commit}, "
        "the nearest earlier commit that has one, so a difference may come from those between."
    )


def history_outputs(uploads: list[Upload]) -> dict[str, str]:
    """The nearest run and the latest other. If they overlapped, each lacks the other's results."""
    nearest = uploads[0].run if uploads else ""
    other = max((upload for upload in uploads if upload.run != nearest), default=None)
    return {"run": str(nearest), "other-run": str(other.run) if other else ""}


def _event() -> Any:
    path = _variable("GITHUB_EVENT_PATH")
    try:
        event = json.loads(Path(path).read_bytes())
        event["repository"]["default_branch"]
    except (OSError, ValueError, LookupError, TypeError):
        raise UsageError(f"{path}: this is no event of a GitHub repository") from None
    return event


def _variable(name: str) -> str:
    if not os.environ.get(name):
        raise UsageError(f"{name} is not set. `base` is a step of the workflow that `init` writes.")
    return os.environ[name]


def _common_ancestor(one: str, other: str) -> str:
    """Nothing, if git lacks one of them, as after a forced push."""
    return ask_git(Path(), "merge-base", "--end-of-options", one, other).strip() if one else ""

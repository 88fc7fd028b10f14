"""Asks GitHub which runs of the default branch have stored an artifact."""

from __future__ import annotations

import http.client
import json
import time
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from kernelgrid.base.errors import Error

_PAGE = 100  # GitHub's most
_MOST_PAGES = 10
_PAUSES = (1, 3)  # seconds before each further try
_TIMEOUT = 30


@dataclass(frozen=True, order=True)
class Upload:
    """An artifact. Later ones are greater."""

    id: int
    run: int
    commit: str


@dataclass(frozen=True)
class Repository:
    url: str  # in the API
    token: str
    branch: str  # the default one

    def uploads(self, name: str) -> Iterator[list[Upload]]:
        """A page at a time, newest first."""
        for page in range(1, _MOST_PAGES + 1):
            answer = self._get(f"actions/artifacts?name={name}&per_page={_PAGE}&page={page}")
            try:
                artifacts = json.loads(answer)["artifacts"]
                yield [_upload(one) for one in artifacts if self._is_usable(one)]
            except (ValueError, LookupError, TypeError, AttributeError):
                raise Error("GitHub's answer is no list of artifacts") from None
            if len(artifacts) < _PAGE:
                return

    def _is_usable(self, artifact: Any) -> bool:
        """A fork can upload an artifact of any name, from a branch of any name."""
        run = artifact.get("workflow_run") or {}
        return bool(
            not artifact["expired"]
            and run.get("head_branch") == self.branch
            and run["head_repository_id"] == run["repository_id"]
        )

    def _get(self, path: str) -> bytes:
        request = urllib.request.Request(f"{self.url}/{path}")
        request.add_unredirected_header("Authorization", f"Bearer {self.token}")
        pauses = list(_PAUSES)
        while True:
            try:
                with urllib.request.urlopen(request, timeout=_TIMEOUT) as response:
                    return bytes(response.read())
            except (OSError, http.client.HTTPException) as error:
                is_refused = getattr(error, "code", 0) in (401, 403, 404)
                if is_refused or not pauses:
                    raise Error(f"GitHub did not list the artifacts: {error}") from None
            time.sleep(pauses.pop(0))


def _upload(artifact: Any) -> Upload:
    run = artifact["workflow_run"]
    return Upload(int(artifact.get("id", 0)), int(run["id"]), str(run["head_sha"]))

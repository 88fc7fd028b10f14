"""Runs a project's workflow under act, on this machine and without a network.

act evaluates the workflow. Only GitHub's servers are stood in for, by tests/doubles/github/.
"""

import json
import os
import re
import shutil
import sys
from collections import defaultdict
from dataclasses import dataclass

import uv
import yaml

from support.scratch import REPOSITORY
from support.wheels import TEST_TOOLS, repack

WORKFLOW = ".github/workflows/matrix.yml"
KEPT = ("baseline", "history")  # the artifacts that later runs look for
FETCHED_ACT = REPOSITORY / ".nox/.cache/act/bin/act"
DOUBLES = REPOSITORY / "tests/doubles/github"
# act looks for its outward address as it starts. Here it has none, and can reach nobody.
WITHOUT_NETWORK = ["unshare", "--map-root-user", "--net"]
ON_THIS_MACHINE = [
    *("--container-daemon-socket", "-", "--no-cache-server", "--action-offline-mode"),
    *("--artifact-server-addr", "127.0.0.1", "--cache-server-addr", "127.0.0.1"),
    *("--no-skip-checkout", "--json"),
]
IN_JOBS = "nox, kernelgrid.sessions, kernelgrid.commands.run, kernelgrid.commands.report, bs4"
# Each job would compile the same modules again, so it gets the bytecode of an earlier install.
OFFLINE_UV = """#!/bin/sh
'{uv}' --offline "$@" || exit
case "$*" in *ci/kernelgrid.txt)
    cd '{installed}' && find . -name __pycache__ -exec \\
        cp --recursive --link --parents -t "$RUNNER_TEMP"/venv/lib/python3*/site-packages {{}} +
esac
"""


@dataclass
class Job:
    result: str = "not started"
    log: str = ""
    summary: str = ""


class GitHub:
    """The repository us/repo, whose default branch is main."""

    def __init__(self, project):
        self.project = project
        self.store = project.folder / "github"
        self.runs = 0
        self.artifacts = []  # as the API lists them
        self.is_api_down = False
        self._act = os.environ.get("ACT") or shutil.which("act") or str(FETCHED_ACT)
        assert os.path.exists(self._act), "`nox -s tests` fetches act"
        self._provide_packages()

    def _provide_packages(self):
        """Without a network, jobs get kernelgrid from uv's cache, and sessions use local wheels."""
        install = [uv.find_uv_bin(), "pip", "install", "--quiet", "--python", sys.executable]
        installed = self.store / "installed"
        target = ["--target", installed]
        self.project.call(*install, *target, "--requirements", "ci/kernelgrid.txt", code=0)
        variables = {"PYTHONPATH": str(installed), "PYTHONDONTWRITEBYTECODE": ""}
        self.project.call(sys.executable, "-S", "-c", f"import {IN_JOBS}", code=0, **variables)
        program = self.store / "uv/uv"
        program.parent.mkdir()
        program.write_text(OFFLINE_UV.format(uv=uv.find_uv_bin(), installed=installed))
        program.chmod(0o755)
        (self.store / "wheels").mkdir()
        for name in TEST_TOOLS:
            repack(name, self.store / "wheels")

    def stored(self, name):
        """The folder of one of the last run's artifacts."""
        return self.store / f"artifacts/{self.runs}/{name}"

    def keep_local_run(self, run):
        """Store the project's reports as the artifacts of a run of HEAD, which is quicker."""
        reports, folder = self.project.root / "reports", self.store / f"artifacts/{run}"
        shutil.copytree(reports / "_history", folder / "history")
        (folder / "baseline").mkdir()
        shutil.copy(reports / "matrix.json", folder / "baseline/baseline.json")
        for name in KEPT:
            self.list_artifact(name, run)

    def list_artifact(self, name, run, *, fork=False):
        origin = {"id": run, "head_branch": "main", "head_sha": self.commit("HEAD")}
        origin |= {"repository_id": 1, "head_repository_id": 2 if fork else 1}
        artifact = {"id": len(self.artifacts), "name": name, "expired": False}
        self.artifacts.insert(0, artifact | {"workflow_run": origin})

    def commit(self, revision):
        return self.project.call("git", "rev-parse", revision, code=0).strip()

    def push(self, before=None, **options):
        payload = {"before": self.commit(before) if before else "0" * 40}
        return self.run("push", payload, **options)

    def pull_request(self, base, labels=(), fork=False, **options):
        """HEAD is what the jobs check out: the request's last commit, or GitHub's merge of it."""
        parents = self.commit("HEAD^@").split()
        request = {
            "base": {"ref": "main", "sha": self.commit(base)},
            "head": {
                "ref": "main",
                "sha": parents[1] if len(parents) == 2 else self.commit("HEAD"),
                "repo": {"full_name": "them/repo" if fork else "us/repo"},
            },
            "labels": [{"name": label} for label in labels],
        }
        return self.run("pull_request", {"number": 1, "pull_request": request}, **options)

    def run(self, event, payload=(), *, variables=(), runners=(), only=(), environ=()):
        """Returns the jobs by name.

        `runners` has the labels that exist beside ubuntu-latest. With `only`, the other jobs of
        the matrix never start, as if their runners were lost.
        """
        self.runs += 1
        self._write_api()
        ref = "refs/pull/1/merge" if event == "pull_request" else "refs/heads/main"
        repository = {"default_branch": "main", "full_name": "us/repo"}
        event_file = self.store / "event.json"
        event_file.write_text(json.dumps({"ref": ref, "repository": repository, **dict(payload)}))
        settings = {"GITHUB_REPOSITORY": "us/repo", "GITHUB_REF": ref, "GITHUB_RUN_ID": self.runs}
        options = {
            "--eventpath": [event_file],
            "--workflows": [WORKFLOW],
            "--action-cache-path": [self.store / f"runners-{self.runs}"],
            "--secret": ["GITHUB_TOKEN=a-job-token"],
            "--platform": [f"{label}=-self-hosted" for label in ("ubuntu-latest", *runners)],
            "--local-repository": self._stand_ins(),
            "--matrix": [f"name:{name}" for name in only],
            "--var": [f"{name}={value}" for name, value in dict(variables).items()],
            "--env": [f"{name}={value}" for name, value in settings.items()],
        }
        words = [word for name in options for value in options[name] for word in (name, value)]
        act = [self._act, event, *ON_THIS_MACHINE, *words]
        process = self.project.start(
            *WITHOUT_NETWORK,
            *(sys.executable, DOUBLES / "api.py", *act),
            ACT_DISABLE_VERSION_CHECK="1",
            NO_COLOR="1",
            PIP_NO_INDEX="1",
            PIP_FIND_LINKS=str(self.store / "wheels"),
            UV_PYTHON=sys.executable,  # for which the cache was filled
            STORE=str(self.store),
            SOURCE=str(self.project.root),
            **dict(environ),
        )
        output = process.communicate(timeout=900)[0]
        for name in KEPT:
            if self.stored(name).exists():
                self.list_artifact(name, self.runs)
        jobs = _jobs(output)
        assert "plan" in jobs, output
        return jobs

    def _write_api(self):
        listed = self.store / "listed.json"
        listed.write_text(json.dumps(self.artifacts))
        if self.is_api_down:
            listed.unlink()

    def _stand_ins(self):
        """Make a composite action for each that the workflow uses, with the inputs it gives."""
        inputs = defaultdict(dict)
        for job in yaml.safe_load(self.project.read(WORKFLOW))["jobs"].values():
            for step in job["steps"]:
                if "uses" in step:
                    inputs[step["uses"]] |= {name: {"default": ""} for name in step.get("with", ())}
        replacements = set()
        for uses, declared in inputs.items():
            repository, inside, commit = re.fullmatch(r"([^/]+/[^/]+)/?(.*)@(\w+)", uses).groups()
            name = inside or repository.partition("/")[2]
            step = {
                "shell": "bash",
                "env": {"INPUTS": "${{ toJSON(inputs) }}"},
                "run": f"'{sys.executable}' -IS '{DOUBLES}/actions.py' {name}",
            }
            action = {"name": name, "description": name, "inputs": declared}
            action["runs"] = {"using": "composite", "steps": [step]}
            folder = self.store / "actions" / repository
            (folder / inside).mkdir(parents=True, exist_ok=True)
            (folder / inside / "action.yml").write_text(json.dumps(action))
            replacements.add(f"{repository}@{commit}={folder}")
        return sorted(replacements)


def _jobs(output):
    jobs = defaultdict(Job)
    for line in output.splitlines():
        entry = json.loads(line) if line.startswith("{") else {}
        if "jobID" in entry:
            job = jobs[(entry["matrix"] or {}).get("name", entry["jobID"])]
            job.log += entry["msg"].rstrip("\n") + "\n"
            job.result = entry.get("jobResult", job.result)
            if entry.get("command") == "summary":
                job.summary += entry["content"]
    return dict(jobs)


def assert_results(jobs, expected):
    logs = "\n".join(f"{name}:\n{job.log}" for name, job in jobs.items())
    assert {name: job.result for name, job in jobs.items()} == expected, logs


def assert_all_succeed(jobs, *names):
    assert_results(jobs, dict.fromkeys(names, "success"))

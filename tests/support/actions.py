"""A double of GitHub Actions: runs a workflow's own commands, each job in a folder of its own."""

import contextlib
import glob
import http.server
import json
import os
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import yaml

_TOKEN = re.compile(r"'[^']*'|&&|\|\||!=|!|[A-Za-z][\w.-]*\(?")
_OPERATORS = {"&&": " and ", "||": " or ", "!=": "!=", "!": " not "}


def evaluate(expression, context, failed=False):
    def look_up(path):
        value = context
        for key in path.split("."):
            value = value.get(key, "") if isinstance(value, dict) else ""
        return value

    def translate(match):
        token = match[0]
        is_literal = token[0] == "'" or token[-1] == "("
        return _OPERATORS.get(token) or (token if is_literal else f"look_up({token!r})")

    functions = {"look_up": look_up, "format": str.format, "fromJSON": json.loads}
    functions |= {"always": lambda: True, "cancelled": lambda: False, "failure": lambda: failed}
    return eval(_TOKEN.sub(translate, expression).strip(), functions)


def fill(value, context):
    def as_text(match):
        result = evaluate(match[1], context)
        return json.dumps(result) if isinstance(result, bool) else str(result)

    return re.sub(r"\$\{\{(.*?)\}\}", as_text, str(value))


def is_due(item, context, failed):
    condition = item.get("if", "'yes'").removeprefix("${{").removesuffix("}}")
    overrides = re.search(r"(always|cancelled|failure)\(", condition)
    return (overrides or not failed) and evaluate(condition, context, failed)


class Job:
    def __init__(self, name, folder):
        self.name, self.folder, self.workspace = name, folder, folder / "work"
        self.failed, self.log, self.outputs, self.runs_on = False, "", {}, None
        self.workspace.mkdir(parents=True)

    @property
    def summary(self):
        return (self.folder / "summary").read_text()


class GitHub:
    def __init__(self, project):
        self.project = project
        self.workflow = yaml.safe_load(project.read(".github/workflows/matrix.yml"))
        self.artifacts = []  # as the API lists them
        self.runs = 0

    @contextlib.contextmanager
    def _api(self):
        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(handler):
                name = re.search(r"/repos/us/repo/actions/artifacts\?name=(\w+)", handler.path)[1]
                listed = [artifact for artifact in self.artifacts if artifact["name"] == name]
                handler.send_response(200)
                handler.end_headers()
                handler.wfile.write(json.dumps({"artifacts": listed}).encode())

        with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            yield f"http://127.0.0.1:{server.server_port}"
            server.shutdown()

    def stored(self, name, run=None):
        return self.project.folder / f"artifacts/{run or self.runs}/{name}"

    def run(self, *, fork=False, variables=(), lost=(), environ=(), only=None):
        """Returns the jobs by name. Those in `lost` never start. `environ` overrides a step's."""
        self.runs += 1
        self._fork, self._environ = fork, dict(environ)
        pull_request = {"head": {"repo": {"full_name": "them/repo"}}}
        github = {
            "event_name": "pull_request" if fork else "push",
            "ref": "refs/pull/1/merge" if fork else "refs/heads/main",
            "event": {"repository": {"default_branch": "main"}, "pull_request": pull_request},
            "repository": "us/repo",
            "token": "a-job-token",
        }
        context, jobs, failed = {"github": github, "vars": dict(variables), "needs": {}}, {}, False
        with self._api() as self._url:
            for key, spec in self.workflow["jobs"].items():
                if not is_due(spec, context, failed) or key not in (only or [key]):
                    continue
                matrix = spec.get("strategy", {}).get("matrix")
                for entry in evaluate(matrix[3:-2], context)["include"] if matrix else [{}]:
                    scope = context | {"matrix": entry}
                    name = fill(spec["name"], scope)
                    job = jobs[name] = Job(name, self.project.folder / f"runner-{self.runs}-{name}")
                    job.runs_on, job.failed = fill(spec["runs-on"], scope), name in lost
                    if name not in lost:
                        self._run_job(job, spec, scope)
                    failed |= job.failed
                    result = "failure" if failed else "success"
                    context["needs"][key] = {"outputs": job.outputs, "result": result}
        return jobs

    def _run_job(self, job, spec, context):
        context = context | {"runner": {"temp": str(job.folder / "temp")}, "steps": {}}
        for step in spec["steps"]:
            if not is_due(step, context, job.failed):
                continue
            (output := job.folder / "output").write_text("")
            if "run" in step:
                worked = self._shell(job, step, context, output)
            else:
                action = re.search(r"/([\w-]+)@", step["uses"])[1].replace("-", "_")
                options = {
                    k.replace("-", "_"): fill(v, context) for k, v in step.get("with", {}).items()
                }
                worked = getattr(self, f"_{action}")(job, **options)
            job.failed |= not worked
            outputs = dict(line.split("=", 1) for line in output.read_text().splitlines())
            outcome = "success" if worked else "failure"
            context["steps"][step.get("id")] = {"outputs": outputs, "outcome": outcome}
        job.outputs = {
            name: fill(value, context) for name, value in spec.get("outputs", {}).items()
        }

    def _shell(self, job, step, context, output):
        own = {name: fill(value, context) for name, value in step.get("env", {}).items()}
        variables = self.project.environ | own | self._environ
        variables |= {
            "CI": "true",
            "GITHUB_ACTIONS": "true",
            "GITHUB_API_URL": self._url,
            "GITHUB_OUTPUT": str(output),
            "GITHUB_REPOSITORY": "us/repo",
            "GITHUB_STEP_SUMMARY": str(job.folder / "summary"),
            "RUNNER_TEMP": context["runner"]["temp"],
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{variables['PATH']}",  # for uv
        }
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", step["run"]],
            cwd=job.workspace,
            env=variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=300,
        )
        job.log += done.stdout
        return done.returncode == 0

    def _checkout(self, job, **_):
        return subprocess.call(["git", "clone", "--quiet", self.project.root, job.workspace]) == 0

    def _setup_uv(self, job, **_):
        return True

    def _deploy_pages(self, job):
        return (self.stored("github-pages") / "artifact.tar").exists()

    def _upload_artifact(self, job, name, path, overwrite, if_no_files_found="warn"):
        path = job.workspace / path
        if "*" in str(path):  # what follows the first wildcard is kept
            root, files = Path(str(path).partition("*")[0]), map(Path, glob.glob(str(path)))
        else:
            root, files = (path, path.rglob("*")) if path.is_dir() else (path.parent, [path])
        files = [file for file in files if file.is_file()]
        for file in files:
            (target := self.stored(name) / file.relative_to(root)).parent.mkdir(
                parents=True, exist_ok=True
            )
            shutil.copy(file, target)
        self.list_artifact(name, self.runs, fork=self._fork)
        return bool(files) or if_no_files_found != "error"

    def list_artifact(self, name, run, *, fork):
        origin = {
            "id": run,
            "head_branch": "main",
            "repository_id": 1,
            "head_repository_id": 1 + fork,
        }
        self.artifacts.append({"name": name, "expired": False, "workflow_run": origin})

    def _download_artifact(self, job, path, name="", pattern="", run_id=None, **_):
        found = glob.glob(str(self.stored(name or pattern, run_id)))
        for folder in found:
            shutil.copytree(folder, job.workspace / path, dirs_exist_ok=True)
        return bool(found or pattern)

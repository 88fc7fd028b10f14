"""Stands in for the actions that talk to GitHub's servers, which are folders under $STORE here.

The first argument names the action, and $INPUTS has its inputs as JSON.
"""

import glob
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

STORE = Path(os.environ["STORE"])
RUN = os.environ["GITHUB_RUN_ID"]


def checkout(persist_credentials, fetch_depth="1", filter=""):
    options = [f"--depth={fetch_depth}"] if fetch_depth != "0" else []
    options += [f"--filter={filter}"] if filter else []
    source = Path(os.environ["SOURCE"]).as_uri()
    subprocess.run(["git", "clone", "--quiet", *options, source, "."], check=True)
    assert persist_credentials == "false"
    # Without credentials, a private repository gives nothing more.
    subprocess.run(["git", "remote", "set-url", "origin", STORE / "refused"], check=True)


def setup_uv(enable_cache):
    with open(os.environ["GITHUB_PATH"], "a") as paths:
        print(STORE / "uv", file=paths)


def upload_artifact(name, path, overwrite, if_no_files_found="warn"):
    if "*" in path:  # what follows the first wildcard is kept
        root, files = Path(path.partition("*")[0]), map(Path, glob.glob(path))
    elif os.path.isdir(path):
        root, files = Path(path), Path(path).rglob("*")
    else:
        root, files = Path(path).parent, [Path(path)]
    files = [file for file in files if file.is_file()]
    if not files and if_no_files_found == "error":
        sys.exit(f"no files were found at {path}")
    for file in files:
        target = STORE / "artifacts" / RUN / name / file.relative_to(root)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, target)


def download_artifact(path, name="", pattern="", merge_multiple="", run_id="", github_token=""):
    assert github_token or not run_id, "another run's artifact needs a token"
    found = list((STORE / "artifacts" / (run_id or RUN)).glob(name or pattern))
    if name and not found:
        sys.exit(f"there is no artifact {name}")
    for folder in found:
        inside = "" if merge_multiple == "true" or len(found) == 1 else folder.name
        shutil.copytree(folder, Path(path, inside), dirs_exist_ok=True)


def deploy_pages():
    assert (STORE / "artifacts" / RUN / "github-pages/artifact.tar").is_file()


def save(path, key):
    assert "," not in key
    if os.path.exists(path):
        shutil.copytree(path, STORE / "caches" / quote(key, safe=""))


def restore(path, key, restore_keys):
    found = (STORE / "caches").glob(f"{quote(restore_keys, safe='')}*")
    if newest := max(found, key=lambda folder: folder.stat().st_ctime, default=None):
        shutil.copytree(newest, path, dirs_exist_ok=True)


inputs = json.loads(os.environ["INPUTS"]) or {}
action = globals()[sys.argv[1].replace("-", "_")]
action(**{name.replace("-", "_"): value for name, value in inputs.items() if value})

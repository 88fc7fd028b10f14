"""Which earlier runs `kernelgrid base` picks, in a real repository."""

import json
import subprocess

import pytest

from kernelgrid import cli
from kernelgrid.commands.github_api import Repository

THIS_RUN = 1000


def git(*words):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    return subprocess.check_output(["git", *identity, *words], text=True).strip()


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """main is a, b, c, d. The request parted at a, and GitHub has merged it into c."""
    folder = tmp_path_factory.mktemp("repository")
    git("init", "--quiet", str(folder))
    tree = git("-C", str(folder), "write-tree")
    parents = {"a": [], "b": ["a"], "c": ["b"], "d": ["c"], "request": ["a"]}
    parents |= {"merge": ["c", "request"], "queued": ["d"], "queued-next": ["queued"]}
    commits = {"lost": "f" * 40}
    for name in parents:
        options = [word for parent in parents[name] for word in ("-p", commits[parent])]
        commits[name] = git("-C", str(folder), "commit-tree", tree, "-m", name, *options)
        git("-C", str(folder), "branch", name, commits[name])
    return folder, commits


@pytest.fixture
def base(repository, tmp_path, monkeypatch, capsys):
    """`runs` is (run, commit) in the order of upload. Commits come back by their names."""
    folder, commits = repository
    monkeypatch.chdir(folder)

    def artifact(id, run, commit, changes=()):
        origin = {"id": run, "head_branch": "main", "head_sha": commits[commit]}
        origin |= {"repository_id": 1, "head_repository_id": 1, **dict(changes)}
        return {"id": id, "expired": origin.pop("expired", False), "workflow_run": origin}

    def find(head, event, runs, name="baseline", before="a"):
        def get(_, path):
            start = (int(path.rpartition("=")[2]) - 1) * 100
            listed = [artifact(id, *run) for id, run in enumerate(runs)][::-1]
            return json.dumps({"artifacts": listed[start : start + 100]})

        request = {"base": {"sha": commits[before]}, "head": {"sha": commits["request"]}}
        payload = {
            "push": {"before": commits[before]},
            "pull_request": {"pull_request": request},
            "merge_group": {"merge_group": {"base_sha": commits[before]}},
        }.get(event, {})
        file = tmp_path / "event.json"
        file.write_text(json.dumps({"repository": {"default_branch": "main"}, **payload}))
        variables = {"EVENT_NAME": event, "EVENT_PATH": file, "RUN_ID": THIS_RUN}
        for key, value in (
            dict.fromkeys(["API_URL", "REPOSITORY", "TOKEN"], "-") | variables
        ).items():
            monkeypatch.setenv(f"GITHUB_{key}", str(value))
        monkeypatch.setattr(Repository, "_get", get if runs is not None else lambda *_: "<html>")
        git("symbolic-ref", "HEAD", f"refs/heads/{head}")
        assert cli.main(["base", name]) == 0
        text = capsys.readouterr().out
        for label, commit in commits.items():
            text = text.replace(commit, label).replace(commit[:12], label)
        return dict(line.split("=", 1) for line in text.splitlines())

    return find


ALL = [(1, "a"), (2, "b"), (3, "c"), (4, "d")]


@pytest.mark.parametrize(
    ("head", "event", "before", "runs", "run", "changed", "note"),
    [
        ("merge", "pull_request", "a", ALL, "3", "c", "run of c, the base"),
        ("request", "pull_request", "d", ALL, "1", "a", "run of a, the base"),
        ("merge", "pull_request", "c", [(1, "a"), (4, "d")], "1", "c", "c, has no stored run"),
        ("merge", "pull_request", "c", [(4, "d"), (5, "lost")], "", "c", "nothing is compared"),
        ("merge", "pull_request", "c", [(3, "c"), *[(4, "d")] * 250], "3", "c", "run of c"),
        ("queued-next", "merge_group", "queued", ALL, "4", "queued", "run of d, the nearest"),
        ("d", "push", "c", ALL[:2], "2", "b", "run of b."),
        ("b", "push", "a", [(1, "a"), (THIS_RUN, "b"), (1001, "c")], "1", "a", "run of a."),
        ("a", "push", "lost", [(4, "d"), (5, "lost")], "5", "", "run of lost."),
        ("d", "schedule", "a", [*ALL, (5, "d"), (2, "b")], "5", "", "run of d."),
    ],
)
def test_the_baseline_is_of_the_nearest_commit_that_head_contains(
    base, head, event, before, runs, run, changed, note
):
    outputs = base(head, event, runs, before=before)
    assert note in outputs.pop("note")
    assert outputs == {"run": run, "changed": changed, "failed": "false"}


@pytest.mark.parametrize(
    "fault", [{"expired": True}, {"head_repository_id": 2}, {"head_branch": "other"}]
)
@pytest.mark.parametrize("name", ["baseline", "history"])
def test_only_the_default_branchs_own_artifacts_count(base, fault, name):
    assert base("d", "push", [(1, "a"), (3, "c", fault)], name)["run"] == "1"


def test_history_comes_from_the_nearest_run_and_the_last_other_but_never_from_a_later_commit(base):
    def runs(*arguments):
        outputs = base(*arguments, "history")
        return outputs["run"], outputs["other-run"]

    assert runs("d", "push", [*ALL[:3], (1, "a")]) == ("3", "1")  # the first was run again
    assert runs("d", "push", [(1, "a"), (3, "c"), (2, "b")]) == ("3", "2")  # these overlapped
    assert runs("merge", "pull_request", ALL) == ("3", "2")
    assert runs("request", "pull_request", ALL) == ("1", "")


def test_paths_still_apply_when_github_gives_no_list(base):
    outputs = base("merge", "pull_request", None)
    assert (outputs["run"], outputs["changed"], outputs["failed"]) == ("", "c", "true")


def test_it_says_that_it_belongs_in_the_workflow(monkeypatch, capsys):
    monkeypatch.delenv("GITHUB_EVENT_NAME", raising=False)
    assert cli.main(["base", "history"]) == 2
    assert "GITHUB_EVENT_NAME is not set" in capsys.readouterr().err


def test_it_says_that_it_needs_git(tmp_path, monkeypatch, capsys):
    event = tmp_path / "event.json"
    event.write_text(json.dumps({"repository": {"default_branch": "main"}}))
    monkeypatch.setenv("GITHUB_EVENT_NAME", "push")
    monkeypatch.setenv("GITHUB_EVENT_PATH", str(event))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert cli.main(["base", "baseline"]) == 2
    assert "this needs git" in capsys.readouterr().err

"""Runs at real commits leave a history, which travels with their XML too."""

import shutil

TESTS = """
    def test_sum(record_property):
        record_property("budget_used", {share})

    def test_product():
        assert {works}
"""


def test_history_of_real_commits(project):
    project.write(".gitignore", "reports\n.nox\n__pycache__\n.pytest_cache\n")
    project.write(
        "ci/matrix.toml",
        'history = 3\n[suites.unit]\npytest = ["tests"]\nworkers = 1\n[envs.history]',
    )
    commits = []
    for share, works in [(0.1, True), (0.45, False), (0.85, False)]:
        project.write("tests/test_a.py", TESTS.format(share=share, works=works))
        project.commit()
        output = project.run(env="history", code=0 if works else 1)
        commits.append(project.column("history")["commit"])
        shutil.copytree(project.root / "reports/history", project.folder / "xml" / commits[-1])
    assert "has climbed from 10% to 85%" in output
    assert "has climbed" in project.read("reports/matrix.md")
    assert list(project.matrix["envs"]) == ["history"]

    local = project.kernelgrid("history")
    assert f"history: failed since {commits[1]} (passed at {commits[0]})" in local
    for _ in range(2):
        project.kernelgrid("report", "../xml", "--out", "../merged", code=1)
    assert project.kernelgrid("history", "--history", "../merged") == local
    project.kernelgrid("report", "--out", "../merged", code=1)
    assert len(list(project.folder.glob("merged/_history/*"))) == 3

    damaged = min(project.root.glob("reports/_history/*"))
    damaged.write_bytes(damaged.read_bytes()[:50])
    assert f"{damaged.name} is left out" in project.kernelgrid("report", code=1)
    assert "2 runs kept" in project.kernelgrid("history")

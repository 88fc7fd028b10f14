"""Values of secret-looking variables reach no file and no log."""

import gzip

TESTS = """
import os, sys, pytest

ALL = " ".join(os.environ[name] for name in ("HF_TOKEN", "DEPLOY_KEY", "INDEX", "DB_PASSWORD"))

@pytest.mark.parametrize("token", [os.environ["HF_TOKEN"]])
def test_everywhere(token, record_property):
    record_property("all", ALL)
    print(ALL)
    raise RuntimeError(ALL)

def test_crash():
    print(ALL, file=sys.stderr)
    os.abort()

def test_journal():
    assert b"sesame" not in open("reports/cpu/.journal/unit.jsonl", "rb").read()
"""


def test_secrets_are_masked(project):
    project.configure(env='env = { DB_PASSWORD = "sesame-in-toml" }')
    project.write("tests/test_a.py", TESTS)
    output = project.run(
        "--",
        "-s",
        code=1,
        HF_TOKEN="sesame<&>token",
        DEPLOY_KEY="sesame-line-1\nsesame-line-2",
        INDEX="https://me:sesame%40url@example.invalid/simple",
    )
    assert list(project.statuses().values()) == ["failed", "crashed", "passed"]
    (kept,) = project.root.glob("reports/_history/*")
    files = [p.read_text() for p in project.root.glob("reports/**/*") if p.is_file() and p != kept]
    assert "sesame" not in "".join([output, *files])
    assert b"sesame" not in gzip.decompress(kept.read_bytes())
    assert (
        "*** ***\n*** https://me:***@example"
        in project.results()["test_everywhere[***]"]["message"]
    )


def test_a_password_that_is_one_of_our_words_does_not_spoil_the_files(project):
    project.configure(suite='command = ["true"]', env='evidence = "simulator"')
    project.run(DB_PASSWORD="kernelgrid", OTHER_PASSWORD="simulator")
    assert (project.column()["evidence"], project.statuses()) == (
        "simulator",
        {"(suite)": "passed"},
    )

"""Values of secret-looking variables reach no file and no log."""

import pytest

from kernelgrid.base import redact
from kernelgrid.base.text import OUTPUT_CAP, clip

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
    files = [path.read_text() for path in project.root.glob("reports/**/*") if path.is_file()]
    assert "sesame" not in "".join([output, *files])
    assert (
        "*** ***\n*** https://me:***@example"
        in project.results()["test_everywhere[***]"]["message"]
    )


@pytest.fixture
def learn():
    known = list(redact.secrets)
    yield redact.learn
    redact.secrets[:] = known


def test_no_half_of_a_secret_is_left_where_output_is_cut(learn):
    learn({"API_KEY": "Q" * 99})
    for length in range(OUTPUT_CAP // 2 - 140, OUTPUT_CAP // 2, 7):
        assert "Q" not in clip(
            f"{'.' * length}{'Q' * 99}{'.' * OUTPUT_CAP * 2}{'Q' * 99}{'.' * length}"
        )


def test_ordinary_values_are_left_alone(learn):
    variables = {"TOKENIZERS_MODE": "parallel", "KEYBOARD": "qwerty", "TOKEN_FILE": "/run/one"}
    learn(variables | {"USE_AUTH": "true", "MAX_TOKENS": "131072"})
    assert clip(text := "parallel qwerty /run/one true 131072") == text


def test_more_spellings(learn):
    learn({"S3_SECRETKEY": "first-one", "REPO": "https://second-one:x-oauth-basic@host/r"})
    assert clip("first-one second-one") == "*** ***"


def test_a_password_that_is_one_of_our_words_does_not_spoil_the_files(project):
    project.configure(suite='command = ["true"]', env='evidence = "simulator"')
    project.run(DB_PASSWORD="kernelgrid", OTHER_PASSWORD="simulator")
    assert (project.column()["evidence"], project.statuses()) == (
        "simulator",
        {"(suite)": "passed"},
    )

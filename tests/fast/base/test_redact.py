"""Which values count as secrets, and how text is cleared of them."""

import pytest

from kernelgrid.base import redact
from kernelgrid.base.text import OUTPUT_CAP, clip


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

"""Which values count as secrets, and how text is cleared of them."""

import pytest

from kernelgrid.base.redact import Redactor
from kernelgrid.base.text import OUTPUT_CAP, clip


def test_no_half_of_a_secret_is_left_where_output_is_cut():
    redactor = Redactor({"API_KEY": "Q" * 99})
    for length in range(OUTPUT_CAP // 2 - 140, OUTPUT_CAP // 2, 7):
        text = f"{'.' * length}{'Q' * 99}{'.' * OUTPUT_CAP * 2}{'Q' * 99}{'.' * length}"
        assert "Q" not in clip(text, OUTPUT_CAP, redactor)


def test_ordinary_values_are_left_alone():
    variables = {"TOKENIZERS_MODE": "parallel", "KEYBOARD": "qwerty", "TOKEN_FILE": "/run/one"}
    text = "parallel qwerty /run/one true 131072"
    assert Redactor(variables, {"USE_AUTH": "true", "MAX_TOKENS": "131072"}).mask(text) == text


def test_more_spellings():
    variables = {"S3_SECRETKEY": "first-one", "REPO": "https://second-one:x-oauth-basic@host/r"}
    assert Redactor(variables).mask("first-one second-one") == "*** ***"


@pytest.mark.parametrize(
    ("name", "parameters", "masked"),
    [
        ("test_float16[bfloat16]", ["bfloat16"], "test_float16[bfloat16]"),
        ("test_x[float16-8]", ["float16", 8], "test_x[***-8]"),
        ("test_x[bfloat16-float16]", ["bfloat16", "float16"], "test_x[bfloat16-***]"),
        ("test_x[float16]", [object()], "test_x[float16]"),
    ],
)
def test_a_name_changes_only_for_a_parameter_that_is_a_secret_in_full(name, parameters, masked):
    assert Redactor({"SORT_KEY": "float16"}).mask_parameters(name, parameters) == masked

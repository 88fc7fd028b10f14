"""pip's configuration, as uv is told of it."""

import os

from kernelgrid.environments.pip_settings import PipSettings


def test_pips_files_reach_uv_and_its_variables_win(tmp_path):
    file = tmp_path / "pip.conf"
    file.write_text(
        f"[global]\nindex-url = https://a.invalid/\nfind_links =\n  {tmp_path}\n  /not/there\n"
        "[install]\ntrusted-host = a.invalid\n"
    )
    environ = {"PIP_CONFIG_FILE": str(file), "UV_FIND_LINKS": "/uv"}
    variables = PipSettings(environ).variables
    assert variables["UV_FIND_LINKS"] == f"/uv,{tmp_path}"
    assert variables["UV_INDEX_URL"] == "https://a.invalid/"
    assert variables["UV_INSECURE_HOST"] == "a.invalid"
    assert PipSettings(environ | {"PIP_INDEX_URL": "b"}).variables["UV_INDEX_URL"] == "b"
    assert "UV_INDEX_URL" not in PipSettings({"PIP_CONFIG_FILE": os.devnull}).variables


def test_an_address_that_python_cannot_parse_is_left_to_uv():
    url = "https://me:pass[word@a.invalid/simple"
    settings = PipSettings({"PIP_CONFIG_FILE": os.devnull, "PIP_EXTRA_INDEX_URL": url})
    assert settings.extra_indexes == [url]

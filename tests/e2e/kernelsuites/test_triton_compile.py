"""The compile-only suite, with the real compiler."""

import pytest

from support.scratch import REPOSITORY


@pytest.mark.integration
def test_figures_are_recorded_and_the_shared_memory_limit_is_enforced(project):
    project.write("ci/matrix.toml", (REPOSITORY / "ci/matrix.toml").read_text())
    select = "--", "-k", "vae_attention and bfloat16"
    project.kernelgrid("run", "compile-gfx942", *select)
    (result,) = project.results("compile", "compile-gfx942").values()
    assert 0 < result["shared_memory"] <= 65536
    assert 0 < result["registers"] <= 512
    assert project.column("compile-gfx942")["evidence"] == "compile-only"

    project.write(
        "big_tiles.py",
        "from kernelsuites.backends.triton import attention\nattention.tile_rows = lambda x: 128",
    )
    project.kernelgrid("run", "compile-gfx942", *select, "-p", "big_tiles", code=1)
    (result,) = project.results("compile", "compile-gfx942").values()
    assert "bytes of shared memory, and gfx942 has 65536" in result["message"]

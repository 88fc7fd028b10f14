"""The manual's page of variables names those that the source has, and no others of ours."""

import re

from kernelgrid import hardware
from support.scratch import REPOSITORY

# With these, kernelgrid's processes talk to each other.
INTERNAL = {f"KERNELGRID_{name}" for name in ("GUARDED", "JOB", "KEEPER", "RUN", "WORKER")}
# The Neuron backend puts these names together as it runs.
COMPOSED = {"KERNELGRID_VAE_CONV2D", "KERNELGRID_VAE_ATTENTION"}

PAGE = (REPOSITORY / "docs/variables.md").read_text()


def names_in(text):
    return set(re.findall(r"\bKERNELGRID_[A-Z0-9_]+", text))


def test_each_of_our_variables_is_in_the_table_or_internal():
    source = "\n".join(
        path.read_text()
        for folder in ("ci", "refs", "suites")
        for path in (REPOSITORY / folder).rglob("*")
        if path.suffix in (".py", ".in", ".toml", ".yml")
    )
    first_cells = "\n".join(re.findall(r"(?m)^\|([^|]*)", PAGE))
    assert names_in(first_cells) == (names_in(source) - INTERNAL) | COMPOSED
    assert names_in(source) >= INTERNAL


def test_each_compile_cache_is_listed(tmp_path):
    assert [name for name in hardware.cache_variables(tmp_path) if f"`{name}`" not in PAGE] == []

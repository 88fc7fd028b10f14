"""The manual's configuration examples load, and its links are real."""

import re
import tomllib

import pytest

from kernelgrid.config import expected
from kernelgrid.config import project as config
from support.scratch import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
BLOCKS = [b for p in PAGES for b in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", p.read_text())]


@pytest.mark.parametrize(
    "text", [text for kind, text in BLOCKS if kind == "toml"], ids=lambda t: t[:20]
)
def test_toml_examples_load(tmp_path, text):
    path, tables = tmp_path / "example.toml", tomllib.loads(text)
    if "known" in tables:
        path.write_text(text)
        assert expected.load(path)
        return
    if not text.startswith("["):  # keys of an environment
        text = f"[envs.example]\n{text}"
    path.write_text(f"{text}\n[suites.other]\npytest = []\n[envs.other]\n")
    project = config.load(path, tmp_path)
    declared = tomllib.loads(path.read_text())
    assert set(project.suites) == set(declared["suites"])
    used = {origin.template or name for name, origin in project.origins.items()}
    assert used == {name for name in declared["envs"] if not name.startswith("_")}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text())
    for target, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]


def test_the_map_of_the_code_names_every_module():
    page = (REPOSITORY / "docs/architecture.md").read_text()
    for path in (REPOSITORY / "ci/kernelgrid").rglob("[!_]*.py"):
        name = "init/" if path.parent.name == "init" else path.stem
        assert re.search(rf"`(\w+/)?{name}(\.py)?`", page), path

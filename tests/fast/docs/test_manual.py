"""The manual's configuration examples load, its links are real, and its maps are whole."""

import ast
import re
import tomllib

import pytest

from kernelgrid.config import expected
from kernelgrid.config import project as config
from support.scratch import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
BLOCKS = [b for p in PAGES for b in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", p.read_text())]
SOURCES = [REPOSITORY / top for top in ("ci/kernelgrid", "refs/kernelrefs", "suites/kernelsuites")]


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


@pytest.mark.parametrize("top", SOURCES, ids=lambda top: top.name)
def test_the_map_of_the_code_has_each_package_and_no_other(top):
    page = (REPOSITORY / "docs/architecture.md").read_text()
    (section,) = re.findall(rf"(?ms)^### `{top.name}`$(.*?)^#", page)
    packages = {f"{path.parent.relative_to(top)}/" for path in top.glob("*/**/__init__.py")}
    assert (
        set(re.findall(r"`([\w/]+/)`", "".join(re.findall(r"(?m)^\|.*?\|", section)))) == packages
    )


@pytest.mark.parametrize("top", SOURCES, ids=lambda top: top.name)
def test_each_module_says_what_it_is_for(top):
    modules = top.rglob("*.py")
    assert [path for path in modules if not ast.get_docstring(ast.parse(path.read_text()))] == []


def test_the_contents_list_each_page_once():
    page = (REPOSITORY / "docs/README.md").read_text()
    listed = re.findall(r"(?m)^\| \[.*?\]\((.*?)\)", page)
    assert sorted([*listed, "README.md"]) == sorted(page.name for page in PAGES[1:])


def test_troubleshooting_quotes_real_messages():
    trees = [ast.parse(path.read_text()) for top in SOURCES for path in top.rglob("*.py")]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    texts = "\n".join(
        str(node.value)
        for node in nodes
        if isinstance(node, ast.Constant) and node not in docstrings
    )
    page = (REPOSITORY / "docs/troubleshooting.md").read_text()
    symptoms = "".join(re.findall(r"(?m)^\|.*?\|", page))
    pieces = [piece for quote in re.findall("`(.*?)`", symptoms) for piece in quote.split("...")]
    assert pieces
    assert [piece for piece in pieces if piece.strip() not in texts] == []

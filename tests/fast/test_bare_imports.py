"""What runs in an environment needs only Python 3.10, its standard library, pytest and xdist."""

import ast
import importlib.util
import sys

import pytest

from support.scratch import REPOSITORY

SOURCE = REPOSITORY / "ci"
PACKAGES = ["base", "model", "protocol", "hardware", "junit", "runner"]
# Modules that this Python may have, but 3.10 has not; and the other way round.
TOO_NEW = {"annotationlib", "compression", "tomllib"}
REMOVED = {"asynchat", "asyncore", "cgi", "distutils", "imp", "pipes"}
ALLOWED = (sys.stdlib_module_names - TOO_NEW - REMOVED) | {"pytest", "xdist"}


def imports(tree, package):
    """Every module that a statement imports, wherever the statement stands."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            if module == "kernelgrid":  # whose names may be modules
                yield from (f"kernelgrid.{alias.name}" for alias in node.names)
            else:
                yield module


def is_allowed(module):
    first, *rest = module.split(".")
    if first != "kernelgrid":
        return first in ALLOWED
    if not rest or rest[0] in PACKAGES:
        return True
    inside = SOURCE / "kernelgrid" / rest[0]
    return not inside.is_dir() and not inside.with_suffix(".py").exists()


def forbidden_imports(code, package):
    tree = ast.parse(code, feature_version=(3, 10))
    return [module for module in imports(tree, package) if not is_allowed(module)]


@pytest.mark.parametrize("part", ["__init__.py", *(f"{name}/**/*.py" for name in PACKAGES)])
def test_nothing_else_is_imported(part):
    found = {}
    for path in (SOURCE / "kernelgrid").glob(part):
        relative = path.relative_to(SOURCE)
        found[relative] = forbidden_imports(path.read_text(), ".".join(relative.parent.parts))
    assert found
    assert {path: modules for path, modules in found.items() if modules} == {}


@pytest.mark.parametrize(
    ("code", "forbidden"),
    [
        ("import os, yaml", "yaml"),
        ("from rich.console import Console", "rich.console"),
        ("def late():\n    import packaging.version", "packaging.version"),
        ("try:\n    import numpy\nexcept ImportError:\n    pass", "numpy"),
        ("import tomllib", "tomllib"),
        ("import kernelgrid.views.html", "kernelgrid.views.html"),
        ("from kernelgrid import Unsupported, cli, hardware", "kernelgrid.cli"),
        ("from .. import storage", "kernelgrid.storage"),
        ("from ..config import project", "kernelgrid.config"),
    ],
)
def test_another_import_would_be_found(code, forbidden):
    assert forbidden_imports(code, "kernelgrid.runner") == [forbidden]


def test_newer_syntax_would_be_found():
    with pytest.raises(SyntaxError, match=r"3\.11"):
        forbidden_imports("try:\n    pass\nexcept* OSError:\n    pass", "kernelgrid.runner")

"""The table of public Python names agrees with the code."""

import importlib
import importlib.util
import inspect
import pkgutil
import re

import pytest

from kernelsuites import Draw, kernel_test
from support.scratch import REPOSITORY

TABLE = (REPOSITORY / "docs/python.md").read_text()
KERNEL_TEST = (REPOSITORY / "docs/kernel-test-reference.md").read_text()
SIGNATURES = dict(re.findall(r"(?m)^\| `([\w.]+)(.*?)` \|", TABLE))
STARTS_ON_IMPORT = "kernelsuites.triton_cpu.start"


def signature_of(function):
    """Write the signature as the manual does: without types, and without `self`."""
    parameters = inspect.signature(function).parameters.values()
    plain = [one.replace(annotation=one.empty) for one in parameters if one.name != "self"]
    return re.sub(r"\w*Path\(('.*?')\)", r"\1", str(inspect.Signature(plain)))


@pytest.mark.parametrize("name", SIGNATURES)
def test_each_name_exists_with_the_signature_shown(name):
    if name == STARTS_ON_IMPORT:
        assert importlib.util.find_spec(name)
        return
    found = pkgutil.resolve_name(name)
    real = signature_of(found) if inspect.isfunction(found) else ""
    # "..." stands for a tuple that is too long to show.
    assert re.fullmatch(re.escape(SIGNATURES[name]).replace(r"\.\.\.", r"\([^()]*\)"), real), real


@pytest.mark.parametrize("package", ["kernelgrid", "kernelsuites", "kernelrefs"])
def test_the_table_has_all_that_a_package_exports(package):
    exported = getattr(importlib.import_module(package), "__all__", [])
    assert {f"{package}.{name}" for name in exported} <= set(SIGNATURES)


def test_the_reference_has_each_option_of_kernel_test():
    section = KERNEL_TEST.split("## Options")[1].split("\n## ")[0]
    assert re.findall(r"(?m)^\| `(\w+)`", section) == list(kernel_test.__kwdefaults__)


def test_the_reference_has_each_method_of_draw():
    methods = inspect.getmembers(Draw, inspect.isfunction)
    real = {name: signature_of(method) for name, method in methods if not name.startswith("_")}
    assert dict(re.findall(r"(?m)^\| `draw\.(\w+)(\(.*?\))`", KERNEL_TEST)) == real

"""Every Python name that release 1 offered is still there."""

import inspect
import pkgutil

import pytest

from support.scratch import REPOSITORY

PARAMETERS = {
    "kernelgrid.sessions:register": ["path"],
    "kernelsuites:assert_close": ["actual", "op", "args", "kwargs"],
    "kernelrefs.gdn_fixture:read": ["path"],
}
BACKENDS = "aiter fla neuron pygpukit pygpukit_separate pytorch triton trnsparse trnsparse_nki"


@pytest.mark.parametrize("name", PARAMETERS)
def test_functions(name):
    assert list(inspect.signature(pkgutil.resolve_name(name)).parameters) == PARAMETERS[name]


def test_the_exception():
    assert str(pkgutil.resolve_name("kernelgrid:Unsupported")("why")) == "why"


def test_backend_modules():
    modules = pkgutil.iter_modules([str(REPOSITORY / "suites/kernelsuites/backends")])
    assert set(BACKENDS.split()) <= {module.name for module in modules}

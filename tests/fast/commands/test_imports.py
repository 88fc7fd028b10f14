"""`init` finds an import however it is written."""

import pytest

from kernelgrid.commands.init.imports import imported_names


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "source",
    [
        "from kernelsuites import (\n    assert_close,\n    kernel_test as check,\n)",
        "import os, kernelsuites\ntest = kernelsuites.kernel_test()",
        "import kernelsuites as ks\ntest = ks.kernel_test()",
        "import kernelsuites.fused\ntest = kernelsuites.kernel_test()",
        "from kernelsuites import *\ntest = kernel_test()",
        "def make():\n    from kernelsuites import kernel_test",
        "import kernelsuites\ntest = kernelsuites.kernel_test('\\d')",
        "from kernelsuites import (\n    kernel_test,\n)\nsyntax of tomorrow",
        "from kernelsuites import kernel_test\n\0",
    ],
)
def test_a_name_that_is_used_is_found(source):
    assert {"kernelsuites", "kernelsuites.kernel_test"} <= imported_names(source)


@pytest.mark.parametrize(
    "source",
    [
        "# from kernelsuites import kernel_test",
        '"""\nfrom kernelsuites import kernel_test\n"""',
        "from .kernelsuites import kernel_test",
        "import kernelsuites\nfrom mine import kernel_test\ntest = kernel_test()",
        "from kernelsuites import *\nassert_close()",
    ],
)
def test_a_mention_is_no_import(source):
    assert "kernelsuites.kernel_test" not in imported_names(source)

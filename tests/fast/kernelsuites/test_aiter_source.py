"""How aiter's source tree is found and imported. Its kernels run in `nox -s aiter-sim`."""

import sys

import pytest

from kernelgrid import Unsupported
from kernelsuites.backends import aiter_source
from kernelsuites.backends.aiter_calls import triton_op


@pytest.fixture
def tree(tmp_path, monkeypatch):
    """A tree with only the files that importing it needs."""
    files = {
        "__init__.py": "import os\nassert os.environ['AITER_TRITON_ONLY'] == '1'",
        "ops/triton/utils/types.py": "e4m3_dtype = 'fp8'",
        "ops/triton/broken.py": "import a_package_that_is_missing",
    }
    for name, text in files.items():
        (tmp_path / "aiter" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "aiter" / name).write_text(text)
    monkeypatch.setenv("AITER_TRITON_ONLY", "0")
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    yield tmp_path
    for name in [name for name in sys.modules if name.partition(".")[0] == "aiter"]:
        del sys.modules[name]


@pytest.mark.parametrize(
    ("folder", "said"),
    [("", "is not set"), ("typo", "is not a folder"), ("aiter", "has no aiter/ops/triton")],
)
def test_a_wrong_path_is_explained(tree, monkeypatch, folder, said):
    monkeypatch.setenv(aiter_source.VARIABLE, folder and str(tree / folder))
    with pytest.raises(LookupError, match=f"KERNELGRID_AITER_SOURCE.*{said}.*clone of ROCm/aiter"):
        aiter_source.source_tree()


def test_the_tree_is_imported_and_not_written(tree, monkeypatch):
    monkeypatch.setenv(aiter_source.VARIABLE, str(tree))
    before = set(tree.rglob("*"))
    aiter_source.import_aiter(aiter_source.source_tree())
    assert sys.modules["aiter"].dtypes.fp8 == "fp8"
    with pytest.raises(Unsupported, match=r"has no aiter\.ops\.triton\.newer\.kernels"):
        triton_op("newer.kernels.kernel")
    with pytest.raises(ModuleNotFoundError, match="a_package_that_is_missing"):
        triton_op("broken.kernel")
    assert set(tree.rglob("*")) == before
    with pytest.raises(LookupError, match="another aiter was imported first"):
        aiter_source.import_aiter(tree / "elsewhere")

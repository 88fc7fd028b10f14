import pytest
import torch


@pytest.fixture
def try_id(request, monkeypatch, tmp_path):
    """Runs one id of a kernel_test. Returns "passed", "skipped: WHY" or the failure's message."""
    monkeypatch.chdir(tmp_path)  # Hypothesis writes to the current folder
    for name in ("SEED", "EXAMPLES", "DEVICE", "EVIDENCE"):
        monkeypatch.delenv(f"KERNELGRID_{name}", raising=False)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # small tensors, beside other workers

    def run(test, name):
        (mark,) = test.pytestmark
        ((check, dtype),) = (one.values for one in mark.args[1] if one.id == name)
        request.node.user_properties.clear()
        try:
            test(kernel_check=check, kernel_dtype=dtype, request=request)
        except AssertionError as error:
            return str(error)
        except pytest.skip.Exception as skip:
            return f"skipped: {skip}"
        return "passed"

    yield run
    torch.set_num_threads(threads)

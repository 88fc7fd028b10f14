"""What only a real CUDA or ROCm card can show. It needs a torch that sees one, and Triton."""

import pytest

torch = pytest.importorskip("torch")
pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="torch sees no GPU"),
]

TESTS = """
    import subprocess, sys, torch, triton, triton.language as tl

    assert torch.cuda.is_available()

    @triton.jit
    def double_kernel(x, SIZE: tl.constexpr):
        places = x + tl.arange(0, SIZE)
        tl.store(places, 2 * tl.load(places))

    def test_torch(): assert torch.ones(4, device="cuda").sum() == 4
    def test_on_the_cpu(): assert torch.ones(4).sum() == 4
    def test_triton():
        x = torch.ones(4, device="cuda")
        double_kernel[(1,)](x, 4)
        assert x.sum() == 8
    def test_child():
        subprocess.run([sys.executable, "-c", "import torch; torch.ones(1).cuda()"], check=True)
"""


@pytest.fixture
def card(project):
    del project.environ["KERNELGRID_SYSROOT"]
    vendor = "rocm" if torch.version.hip else "cuda"
    project.write("tests/test_a.py", TESTS)
    return lambda suite: project.configure(suite, f'hardware = {{ vendor = "{vendor}" }}')


def test_each_kind_of_proof(project, card):
    card('pytest = ["tests"]')
    project.run()
    results = project.results()
    assert {test: result.get("proof") for test, result in results.items()} == {
        "test_torch": "memory",
        "test_on_the_cpu": None,
        "test_triton": "launch",
        "test_child": "process",
    }
    assert results["test_on_the_cpu"]["evidence"] == "host"
    assert results["test_triton"]["kernels"] == ["double_kernel"]


def test_the_interpreter_is_no_device(project, card):
    card('pytest = ["tests", "-k", "triton"]')
    project.run(TRITON_INTERPRET="1")
    assert project.column()["evidence"] == "simulator"


@pytest.mark.parametrize(("device", "evidence"), [("cuda", "device"), ("cpu", "host")])
def test_a_command(project, card, device, evidence):
    card(f"""command = ["python", "-c", "import torch; torch.ones(1).to('{device}')"]""")
    project.run()
    assert project.column()["evidence"] == evidence


KERNEL_TESTS = """
    import torch, triton, triton.language as tl
    from kernelsuites import kernel_test

    @triton.jit
    def double_kernel(x, out, size, MASKED: tl.constexpr):
        places = tl.program_id(0) * 128 + tl.arange(0, 128)
        values = 2 * tl.load(x + places, places < size)
        tl.store(out + places, values, (places < size) | (not MASKED))

    def double(x, masked):
        assert x.is_cuda
        x = x.contiguous()
        out = torch.empty_like(x)
        double_kernel[(triton.cdiv(x.numel(), 128),)](x, out, x.numel(), masked)
        return out

    def reference(x, masked): return 2 * x

    test_right = kernel_test(double, reference, {"x": "m n", "masked": True})
    test_wrong = kernel_test(double, reference, {"x": "m n", "masked": False})

    def softmax(x): return x.softmax(-1)

    test_torch = kernel_test(softmax, softmax, {"x": "m n"}, grad="x")
"""


def test_kernel_test_takes_the_columns_device_and_guards_its_memory(project, card):
    card('pytest = ["tests"]')
    project.write("tests/test_a.py", KERNEL_TESTS)
    project.run(code=1)
    for test, result in project.results().items():
        if test.startswith("test_wrong"):
            assert "past the end of" in result["message"]
        else:
            assert result["status"] == "passed"
            assert result["proof"] == ("launch" if test.startswith("test_right") else "memory")

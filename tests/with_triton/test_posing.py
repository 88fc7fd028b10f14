"""Code that asks for a GPU gets the CPU."""

import pytest
import torch
import triton

from kernelgrid import Unsupported

HAS_GPU_AT_IMPORT = torch.cuda.is_available()


def test_the_default_chip():
    assert HAS_GPU_AT_IMPORT
    assert torch.cuda.get_device_capability() == (8, 9)
    assert torch.version.cuda
    assert not torch.version.hip
    driver = triton.runtime.driver.active
    assert driver.get_current_target().arch == 89
    assert driver.utils.get_device_properties(0)["max_shared_mem"] == 101376


@pytest.mark.parametrize("device", ["cuda", "cuda:0", torch.device("cuda"), 0])
def test_each_way_to_the_device(device):
    x = torch.ones(2, device=device)
    tensors = [
        x.to(device, torch.float16),
        x.to(device=device),
        x.cuda(),
        x.new_zeros(2, device=x.device),
        torch.tensor([1.0], pin_memory=True).to(x.device, non_blocking=True),
        torch.randn(2, device=device, generator=torch.Generator(device).manual_seed(1)),
        torch.nn.Linear(2, 2).to(device).weight,
        torch.nn.Linear(2, 2, device=device).cuda()(x),
    ]
    with torch.device("cuda"), torch.cuda.device(x.device):
        tensors.append(torch.zeros(2))
    torch.cuda.synchronize()
    for tensor in tensors:
        assert tensor.is_cuda
        assert tensor.device == triton.runtime.driver.active.get_active_torch_device()
        assert tensor.detach().cpu().numpy().size


def test_autocast_a_backward_pass_and_an_optimiser():
    class Doubled(torch.autograd.Function):
        @staticmethod
        @torch.amp.custom_fwd(device_type="cuda")
        def forward(ctx, x):
            return 2 * x

        @staticmethod
        @torch.amp.custom_bwd(device_type="cuda")
        def backward(ctx, grad):
            assert torch.is_autocast_enabled()
            return torch.full((2, 2), 2.0, device=grad.device) * grad

    x = torch.ones(2, 2, device="cuda", requires_grad=True)
    with torch.autocast("cuda", dtype=torch.bfloat16):
        y = Doubled.apply(x) @ torch.eye(2)
    assert y.dtype == torch.bfloat16
    y.sum().backward()
    torch.optim.SGD([x], lr=1).step()
    assert x.tolist() == [[-1, -1], [-1, -1]]


def test_autocast_chooses_dtypes_as_on_cuda():
    x = torch.ones(2, 2, device="cuda", requires_grad=True)
    with torch.autocast("cuda"):
        half = x @ x
        assert half.dtype == half.relu().dtype == half.sum(dtype=torch.float16).dtype == torch.half
        wide = [half.softmax(-1), half.sum(), half**2, torch.nn.functional.layer_norm(half, [2])]
        assert {y.dtype for y in wide} == {torch.float32}
    assert half.softmax(-1).dtype == torch.float16
    wide[1].backward()
    assert x.grad.tolist() == [[4, 4], [4, 4]]


def test_torch_compile_runs_its_function_as_it_is():
    assert torch.compile(lambda x: x + torch.ones(1, device=x.device))(torch.ones(1)).item() == 2


def test_no_time_or_memory_is_made_up():
    event = torch.cuda.Event(enable_timing=True)
    event.record()
    for measure in (
        lambda: triton.testing.do_bench(print),
        lambda: event.elapsed_time(event),
        torch.cuda.max_memory_allocated,
        torch.cuda.CUDAGraph,
    ):
        with pytest.raises(Unsupported):
            measure()

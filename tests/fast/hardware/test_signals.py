"""Each stack's signal, against stand-ins for its modules, and what the signals add up to."""

import sys
from types import SimpleNamespace as Namespace

import pytest

from kernelgrid.hardware import VENDORS
from kernelgrid.hardware.evidence import Observations, evidence_from
from kernelgrid.hardware.signals import (
    TRITON_INTERPRETER,
    InterpretedLaunches,
    Sight,
    TritonLaunches,
    Work,
    jax_allocations,
    torch_allocations,
)
from kernelgrid.model.words import Proof

LAUNCH, MEMORY = Work(Proof.LAUNCH), Work(Proof.MEMORY)


@pytest.fixture
def load(monkeypatch):
    return lambda name, **names: monkeypatch.setitem(sys.modules, name, Namespace(**names))


def during(signal, action=lambda: None):
    signal.start()
    action()
    return signal.stop()


def test_real_torch_is_asked_without_starting_a_device():
    import torch

    modules = set(sys.modules)
    assert during(torch_allocations(2)) is Sight.BLIND
    assert not torch.cuda.is_initialized()
    assert set(sys.modules) == modules


@pytest.mark.parametrize(
    ("before", "after", "seen"),
    [(0, 1, MEMORY), (3, 4, MEMORY), (3, 3, Sight.IDLE), (3, 1, Sight.BLIND)],
)
def test_torch(load, before, after, seen):
    stats = {"allocation.all.allocated": before} if before else {}
    load("torch", cuda=Namespace(memory_stats=lambda: stats))
    assert (
        during(torch_allocations(1), lambda: stats.update({"allocation.all.allocated": after}))
        == seen
    )


def test_torch_with_an_allocator_that_does_not_count(load, monkeypatch):
    load("torch", cuda=Namespace(memory_stats=lambda: {"allocation.all.allocated": 0}))
    monkeypatch.setenv("PYTORCH_CUDA_ALLOC_CONF", "backend:cudaMallocAsync")
    assert during(torch_allocations(1)) is Sight.BLIND


def test_triton_with_room_for_one_hook_is_left_as_it_was(load):
    runtime = Namespace(launch_enter_hook=None)
    load("triton", knobs=Namespace(runtime=runtime))
    seen = during(TritonLaunches(), lambda: runtime.launch_enter_hook({"name": "add"}))
    assert (seen, runtime.launch_enter_hook) == (Work(Proof.LAUNCH, ("add",)), None)
    runtime.launch_enter_hook = print
    assert (during(TritonLaunches()), runtime.launch_enter_hook) == (Sight.ABSENT, print)


def test_an_interpreted_launch_is_seen_without_its_variable(load):
    builder = Namespace(grid_dim=None)
    load("triton.runtime.interpreter", interpreter_builder=builder)
    assert during(InterpretedLaunches()) is Sight.ABSENT
    assert (
        during(InterpretedLaunches(), lambda: setattr(builder, "grid_dim", (1,)))
        is Sight.INTERPRETED
    )


def test_jax_is_not_asked_before_it_has_started(load):
    stats, started = {"num_allocs": 2}, []
    device = Namespace(memory_stats=lambda: stats)
    load("jax", default_backend=lambda: started[0], local_devices=lambda: [device])
    load("jax._src.xla_bridge", backends_are_initialized=lambda: bool(started))
    assert during(jax_allocations()) is Sight.BLIND
    started.append("gpu")
    assert during(jax_allocations()) is Sight.IDLE
    assert during(jax_allocations(), lambda: stats.update(num_allocs=3)) == MEMORY


@pytest.mark.parametrize(("target", "seen"), [("NEURON", LAUNCH), ("CPU", Sight.IDLE)])
def test_xla_counts_only_on_neuron(load, target, seen):
    runs = []
    load("torch_xla.debug.metrics", metric_data=lambda name: (len(runs),) if runs else None)
    load("torch_xla.runtime", device_type=lambda: target)
    assert during(VENDORS["neuron"].signals(1)[1], lambda: runs.append(1)) == seen


def test_an_op_that_fell_back_is_no_launch(load):
    executed = ["from an earlier test"]
    load(
        "torch_neuronx",
        clear_op_tracking=executed.clear,
        get_executed_ops=lambda: executed,
        get_fallback_ops=lambda: ["aten::sort"],
    )
    signal = VENDORS["neuron"].signals(1)[0]
    assert during(signal, lambda: executed.append("aten::sort")) is Sight.IDLE
    assert during(signal, lambda: executed.append("aten::add")).kernels == ("aten::add",)


INTERPRETED = {"stand_in": TRITON_INTERPRETER}


@pytest.mark.parametrize(
    ("seen", "expected"),
    [
        ({}, "host"),
        ({"signals": [MEMORY, LAUNCH]}, "launch"),
        ({"signals": [Sight.IDLE], "is_open": True}, "host"),
        ({"signals": [Sight.BLIND]}, "host"),
        ({"signals": [Sight.BLIND], "is_open": True}, "unverified"),
        ({"signals": [Sight.BLIND], "is_open": True, "has_uncounted_stack": True}, "process"),
        ({"signals": [Sight.IDLE], "is_open": True, "has_uncounted_stack": True}, "unverified"),
        ({"signals": [Sight.IDLE], "is_open_in_new_child": True}, "process"),
        ({"signals": [Sight.IDLE], "is_open_in_old_child": True}, "unverified"),
        ({"is_open_in_old_child": True}, "process"),
        ({"may_be_hidden": True}, "unverified"),
        (INTERPRETED, "simulator"),
        ({"signals": [Sight.INTERPRETED, MEMORY]}, "simulator"),
        ({**INTERPRETED, "signals": [MEMORY]}, "memory"),
        ({**INTERPRETED, "signals": [MEMORY], "is_stand_in_loaded": True}, "simulator"),
        ({"probe": Sight.IDLE, "is_open": True}, "host"),
        ({"probe": Sight.BLIND}, "unverified"),
        ({"probe": LAUNCH, "is_confirmed": False}, "launch"),
        ({"is_open": True, "is_confirmed": False}, "unverified"),
    ],
)
def test_what_the_observations_add_up_to(seen, expected):
    facts = evidence_from(Observations(**seen))
    assert (facts.proof or facts.evidence) == expected
    assert (facts.evidence == "device") == bool(facts.proof)

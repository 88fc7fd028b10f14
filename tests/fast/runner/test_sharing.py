"""What is kept from a shared device, what is doubted on one, and what a lowered -n is told."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from kernelgrid.model.results import Attempt
from kernelgrid.model.words import Status
from kernelgrid.protocol.events import Busy, Doubt, Exited, Finished, Step, StepKind
from kernelgrid.protocol.plan import Job, SuitePlan
from kernelgrid.runner.plugin import timings
from kernelgrid.runner.plugin.lowering import why_fewer_workers
from kernelgrid.runner.spawn.client import Slot
from kernelgrid.runner.supervisor import neighbours
from kernelgrid.runner.supervisor.slots import Pool, variables_of_workers

SUITE = SuitePlan("unit", "", [], None, 9, None, 1, 0, "", "", "", True, True)


def job(slots, held, devices=None, jobs=None, **suite):
    suite = replace(SUITE, **suite)
    plan = SimpleNamespace(devices=[None] * (devices or held), jobs=jobs, suites=[suite], cores=8)
    return Job(plan, "log", suite, [{}] * slots, held=held)


@pytest.mark.parametrize(
    ("message", "lacked"),
    [
        ("torch.OutOfMemoryError: HIP out of memory. Tried to allocate 1 GiB", True),
        ("RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate`", True),
        ("XlaRuntimeError: RESOURCE_EXHAUSTED: while allocating 8 bytes", True),
        ("CUDA_ERROR_OUT_OF_MEMORY", True),
        ("cudaErrorMemoryAllocation", True),
        ("hipErrorOutOfMemory", True),
        ("OutOfResources: out of resource: shared memory, Required: 200000", False),
        ("CUDA error: an illegal memory access was encountered", False),
    ],
)
def test_want_of_memory_is_recognised(message, lacked):
    assert neighbours.lacked_memory(Attempt(Status.FAILED, message)) is lacked


def test_a_crash_casts_doubt_only_on_later_failures_on_its_device():
    def turn(worker, test, status, pid=None):
        finished = Finished(test, Attempt(status), pid=worker + 1 if pid is None else pid)
        return [Busy(worker + 1, Step(StepKind.TEST, test)), finished]

    news = [
        *turn(2, "before", Status.FAILED),
        *turn(0, "crash", Status.CRASHED, pid=0),
        *turn(2, "after", Status.FAILED),
        *turn(2, "fine", Status.PASSED),
        *turn(3, "on the other device", Status.FAILED),
        *(Exited(worker + 1, 0, f"log.{worker}") for worker in range(4)),
    ]
    assert neighbours.suspects(news, job(4, held=2), workers=4) == {
        "crash": neighbours.Suspect(Doubt.DEATH),
        "after": neighbours.Suspect(Doubt.NEIGHBOUR, frozenset({"crash"})),
    }
    assert neighbours.suspects(news[2:4], job(4, held=2), workers=2) == {}  # one on each device


@pytest.mark.parametrize(
    ("given", "ending"),
    [
        (job(2, 2), "2 devices, and per-device is 1. For 8 workers, set per-device = 4 in"),
        (job(1, 1, 8, workers=1), "1 of 8 devices, and per-device is 1. For 8 workers, set the"),
        (job(1, 1, 4, workers=1), "set the suite's workers = 8 and set per-device = 2"),
        (job(2, 1, jobs=2, per_device=8), "For 8 workers, pass --jobs 8"),
        (job(2, 2, why_not_shared="No"), "2 devices. No. For more, use more devices"),
    ],
)
def test_the_remedy_fits_what_lowers_n(given, ending):
    assert ending in why_fewer_workers(given, 8)


@pytest.mark.parametrize(
    ("jobs", "workers", "expected"), [(None, None, 8), (None, 3, 3), (5, None, 5)]
)
def test_workers_and_jobs_limit_the_sharing(jobs, workers, expected):
    given = job(1, 2, jobs=jobs, workers=workers, per_device=4)
    pool = Pool(given.plan)
    slots = [Slot({}, [])] * min(2, pool.most_slots(given.suite, pool.size, waiting=1))
    assert pool.most_workers(given.suite, slots, pool.size) == expected


def test_workers_that_share_a_device_share_its_threads():
    slots = [Slot({"DEVICE": name, "OMP_NUM_THREADS": "8"}, []) for name in "ab"]
    assert [tuple(one.values()) for one in variables_of_workers(slots, 4)] == [
        ("a", "4"),
        ("b", "4"),
    ] * 2


def test_kernel_tests_timed_ids_are_set_aside(tmp_path, monkeypatch):
    (tmp_path / "test_timed_kernel.py").write_text(
        "from kernelsuites import kernel_test\n"
        "test_k = kernel_test(lambda x: x, lambda x: x, {'x': 'n'}, timed=[{'n': 64}])"
    )
    aside, left = [], []

    class Worker:
        def pytest_collection_finish(self, session):
            session.config.workerinput = {"workercount": 2}
            aside.extend(item.name for item in timings.set_aside(session, job(2, held=1)))
            left.extend(item.name for item in session.items)

    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    pytest.main(["--collect-only", "--import-mode=importlib", str(tmp_path)], plugins=[Worker()])
    assert aside == [f"test_k[timing-n=64-{name}]" for name in ("float32", "float16", "bfloat16")]
    assert "test_k[values-float32]" in left
    assert not set(aside) & set(left)

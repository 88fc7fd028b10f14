"""No device is ever booked twice."""

import os

import pytest

from kernelgrid.base.files import try_lock
from support import machines
from support.scratch import KERNELGRID

GPU = 'hardware = { vendor = "cuda" }\npythonpath = ["sdk"]\npreload = ["torch"]\n'
# Takes each device as a driver in exclusive mode would: for the life of the process.
EXCLUSIVE = """
    import fcntl, os, time, pytest, torch
    held = []
    @pytest.mark.parametrize("i", range(6))
    def test_a(i):
        mask = os.environ["CUDA_VISIBLE_DEVICES"]
        assert torch.mask_at_import == mask
        for device in [] if held else mask.split(","):
            held.append(open(f"{os.environ['SCRATCH']}/{device}", "w"))
            fcntl.flock(held[-1], fcntl.LOCK_EX | fcntl.LOCK_NB)
        print(mask, file=open("masks", "a"), flush=True)
        time.sleep(0.2)
        if i == 1 and os.environ.get("CRASH"): os.abort()
"""


@pytest.fixture
def gpus(project):
    machines.nvidia(project, *["9.0"] * 4)
    machines.gpu_torch(project, cuda="13.0")
    project.write("tests/test_a.py", EXCLUSIVE)
    return lambda: set((project.root / "masks").read_text().split())


def test_across_suites_respawned_workers_and_separate_runs(project, gpus):
    project.configure(
        'pytest = ["tests"]\nworkers = 2',
        GPU,
        f'[suites.other]\npytest = ["tests", "-n", "5"]\n[envs.second]\n{GPU}',
    )
    variables = {"CRASH": "1", "CUDA_VISIBLE_DEVICES": "3,1"}
    runs = [project.start(*KERNELGRID, "run", e, "--here", **variables) for e in ("cpu", "second")]
    for run in runs:
        run.communicate(timeout=300)
    project.kernelgrid("report", code=1)
    expected = {f"test_a[{i}]": "crashed" if i == 1 else "passed" for i in range(6)}
    for env in ("cpu", "second"):
        assert project.statuses("unit", env) == project.statuses("other", env) == expected
    assert gpus() == {"GPU-3000-aaaa", "GPU-1000-aaaa"}


def test_across_nox_j(project, gpus):
    project.configure(env=GPU, more=f"[envs.second]\n{GPU}")
    project.nox("-j", "2", "-t", "cuda", CUDA_VISIBLE_DEVICES="2")
    assert gpus() == {"GPU-2000-aaaa"}


def test_a_suite_can_ask_for_several(project, gpus):
    project.configure('pytest = ["tests"]\ndevices = 2\nworkers = 2', GPU)
    project.run()
    assert gpus() == {"GPU-0000-aaaa,GPU-1000-aaaa", "GPU-2000-aaaa,GPU-3000-aaaa"}
    assert "needs 2 devices, and there are 1" in project.run(code=3, CUDA_VISIBLE_DEVICES="0")


def test_waiting_does_not_count_against_the_timeout(project, gpus):
    project.configure('pytest = ["tests"]\ntimeout = 3', GPU)
    lock = try_lock(project.folder / "locks/GPU-0000-aaaa")
    run = project.start(*KERNELGRID, "run", "cpu", "--here", CUDA_VISIBLE_DEVICES="0")
    assert "waiting for a device" in run.stdout.readline()
    assert "sm90, in use" in project.kernelgrid("doctor")
    project.call("sleep", "4", code=0)
    assert not (project.root / "masks").exists()
    os.close(lock)
    output = run.communicate(timeout=60)[0]
    assert run.returncode == 0, output


def test_amd_gets_one_mask_and_loses_the_others(project):
    machines.amd(project, 90402, 90402)
    machines.gpu_torch(project, hip="7.2", gcn="gfx942")
    project.configure(
        'command = ["sh", "-c", "env | grep VISIBLE_DEVICES > masks"]',
        'hardware = { vendor = "rocm" }\npythonpath = ["sdk"]',
    )
    project.run(HIP_VISIBLE_DEVICES="1", CUDA_VISIBLE_DEVICES="0")
    assert (project.root / "masks").read_text() == "ROCR_VISIBLE_DEVICES=1\n"


def test_threads_are_shared_out_and_caches_kept_apart(project):
    command = 'command = ["sh", "-c", "echo $OMP_NUM_THREADS $TRITON_CACHE_DIR >> seen"]'
    project.configure(command, more=f'[suites.b]\n{command}\n[envs.alone]\nsuites = ["b"]')
    project.run()
    project.run(env="alone")
    project.run(env="alone", OMP_NUM_THREADS="77")
    threads, caches = zip(*map(str.split, (project.root / "seen").open()), strict=True)
    cores = len(os.sched_getaffinity(0))
    assert list(map(int, threads)) == [max(1, cores // 2)] * 2 + [cores, 77]
    assert caches[0] == caches[1] != caches[2] == caches[3]

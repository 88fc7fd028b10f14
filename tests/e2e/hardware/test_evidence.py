"""A pass in a `device` column has that evidence only with a proof."""

import json
import textwrap

import pytest

from support import machines

HOLD = "import os, time; f = open(os.environ['KERNELGRID_SYSROOT'] + '/dev/nvidia0'); time.sleep(1)"
TRITON = """
    from types import SimpleNamespace
    class HookChain:
        calls = []
        add, remove = calls.append, calls.remove
    knobs = SimpleNamespace(runtime=SimpleNamespace(launch_enter_hook=HookChain))
    def launch(name):
        for hook in HookChain.calls:
            hook(SimpleNamespace(get=lambda: {"name": name}))
"""


@pytest.fixture
def gpu(project):
    machines.nvidia(project, "9.0", "9.0")
    machines.gpu_torch(project, cuda="13.0")
    project.write("sdk/triton.py", TRITON)
    project.environ["HOLD"] = HOLD

    def configure(tests, env="", suite='pytest = ["tests"]\nworkers = 1', more=""):
        project.configure(
            suite, f'hardware = {{ vendor = "cuda" }}\npythonpath = ["sdk"]\n{env}', more
        )
        project.write(
            "tests/test_a.py", f"import os, subprocess, sys, pytest\n{textwrap.dedent(tests)}"
        )

    return configure


def evidence(project, suite="unit"):
    column = project.column()["evidence"]
    return {
        test: result.get("proof") or result.get("evidence", column)
        for test, result in project.results(suite).items()
    }


def test_each_test_earns_its_own(project, gpu):
    gpu(
        """
        import multiprocessing, time, torch, triton

        @pytest.fixture(scope="session", autouse=True)
        def warm_up(): torch.tensor([1], "cuda")
        @pytest.fixture(scope="module")
        def shared(): return torch.tensor([1], "cuda")
        @pytest.fixture
        def own(): return torch.tensor([1], "cuda")

        def test_first(): assert 1 + 1 == 2
        def test_allocates(): torch.tensor([1], "cuda")
        def test_launches(): triton.launch("add_kernel")
        def test_on_the_cpu(): torch.tensor([1])
        def test_by_its_fixture(own): pass
        def test_perhaps_in_place(shared): pass
        def test_in_a_child(): subprocess.run([sys.executable, "-c", os.environ["HOLD"]])
        def test_after_the_child(): pass
        def test_forks():
            with multiprocessing.get_context("fork").Pool(1) as pool: pool.map(time.sleep, [0.2])
        def test_interpreted(monkeypatch):
            monkeypatch.setenv("TRITON_INTERPRET", "1")
            torch.tensor([1], "cuda")
        def test_disowns(record_property):
            torch.tensor([1], "cuda")
            record_property("device", "cpu")
        """
    )
    output = project.run()
    expected = {
        "test_first": "host",
        "test_allocates": "memory",
        "test_launches": "launch",
        "test_on_the_cpu": "host",
        "test_by_its_fixture": "memory",
        "test_perhaps_in_place": "unverified",
        "test_in_a_child": "process",
        "test_after_the_child": "host",
        "test_forks": "host",
        "test_interpreted": "simulator",
        "test_disowns": "host",
    }
    assert evidence(project) == expected
    assert project.results()["test_launches"]["kernels"] == ["add_kernel"]
    summary = "4 passed on the device, 1 on a simulator, 5 on the host, 1 unverified"
    for view in (
        output,
        *map(project.read, ["reports/matrix.md", "reports/badges/cpu.svg", "reports/index.html"]),
    ):
        assert summary in view

    project.kernelgrid("report", "reports/junit.xml", "--require", "cpu")
    assert evidence(project) == expected


@pytest.mark.parametrize(
    ("variables", "word"), [({}, "host"), ({"TRITON_INTERPRET": "1"}, "simulator")]
)
def test_a_column_that_never_used_its_device_is_not_enough(project, gpu, variables, word):
    gpu(
        """
        def test_a(): assert "torch" not in sys.modules
        @pytest.mark.xfail(run=False)
        def test_never_called(): pass
        """
    )
    project.run(**variables)
    assert project.column()["evidence"] == word
    project.write("plan.json", json.dumps({"include": [{"env": "cpu"}]}))
    assert "no test used the device" in project.kernelgrid("report", "--plan", "plan.json", code=1)


def test_open_files_count_only_without_a_finer_signal(project, gpu):
    gpu(
        """
        def test_before(): pass
        def test_own_library(): sys.held = open(os.environ["KERNELGRID_SYSROOT"] + "/dev/nvidia0")
        def test_only_asks():
            import torch
            assert torch.cuda.is_available()
        """
    )
    project.run()
    assert list(evidence(project).values()) == ["host", "process", "unverified"]


def test_commands(project, gpu):
    machines.tool(project, "docker", "sleep 0.5")
    more = """
        [suites.uses]
        command = ["sh", "-c", 'python -c "$HOLD" && echo "ok conv"']
        cases = '(?P<status>ok) (?P<name>.*)'
        [suites.elsewhere]
        command = ["docker", "run"]
    """
    gpu("", suite='command = ["sleep", "0.1"]', more=more)
    project.run()
    assert evidence(project) == {"(suite)": "host"}
    assert evidence(project, "uses") == {"conv": "process"}
    assert evidence(project, "elsewhere") == {"(suite)": "unverified"}


def test_a_probe_is_believed_where_no_sdk_confirms_the_device(project):
    machines.neuron(project, "Trn1", chips=1, cores=2)
    project.configure(env='hardware = { vendor = "neuron" }\nprobe = "runtime:count"')
    project.write("runtime.py", "launches = []\ndef count(): return len(launches)")
    project.write(
        "tests/test_a.py",
        "import runtime\ndef test_works(): runtime.launches.append(1)\ndef test_idle(): pass",
    )
    project.kernelgrid("run", "cpu")  # in an environment without torch
    assert evidence(project) == {"test_works": "launch", "test_idle": "host"}
    assert project.column()["evidence"] == "device"


@pytest.mark.parametrize(
    "conftest",
    [
        "os.environ['CUDA_VISIBLE_DEVICES'] = '0'\nimport torch",
        "@pytest.fixture(autouse=True)\ndef pick(): os.environ['CUDA_VISIBLE_DEVICES'] = '0'",
    ],
    ids=["import", "fixture"],
)
def test_a_process_is_put_back_on_its_slot(project, gpu, conftest):
    gpu(
        """
        import torch
        def test_a():
            assert os.environ["CUDA_VISIBLE_DEVICES"] == torch.mask_at_import == "GPU-1000-aaaa"
        def test_parsing(monkeypatch):
            monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "7")
            import colorsys
            assert os.environ["CUDA_VISIBLE_DEVICES"] == "7"
        """
    )
    project.write("conftest.py", f"import os, pytest\n{conftest}")
    assert "CUDA_VISIBLE_DEVICES" in project.run(CUDA_VISIBLE_DEVICES="1")


def test_a_process_that_has_opened_another_device_fails(project, gpu):
    gpu("def test_a(): pass")
    project.write(
        "conftest.py",
        "import os, torch\nos.environ['CUDA_VISIBLE_DEVICES'] = '0'\ntorch.cuda.is_available()",
    )
    project.run(code=1, CUDA_VISIBLE_DEVICES="1")
    assert "has not locked, and have opened one" in project.results()["(suite)"]["message"]


@pytest.mark.parametrize(
    ("env", "device"),
    [("", "cuda"), ('evidence = "simulator"', "cpu"), ('env.KERNELGRID_DEVICE = "xla"', "xla")],
)
def test_a_column_names_its_device_for_kernel_test(project, gpu, env, device):
    gpu(f"def test(): assert os.environ['KERNELGRID_DEVICE'] == {device!r}", env)
    project.run(KERNELGRID_DEVICE="mps")
    assert project.statuses() == {"test": "passed"}

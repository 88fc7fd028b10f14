"""The repository's own hardware sessions, through probe, install, run and report, on doubles."""

import json
import re
import zipfile
from importlib import metadata

import pytest

from support import machines
from support.scratch import REPOSITORY

DOUBLES = REPOSITORY / "tests/doubles"
ATTENTION = ["attention", "aiter"]
# Each wheel's name, versions and contents. "torch" stands for the real one, under another version.
WHEELS = {
    "torch": (
        ["2.14.0+cpu", "2.13.0+cpu", "2.9.1+cpu", "2.13.0+rocm7.2", "2.14.0+rocm10.1.0"],
        ["fake_device.py", "fake_neuron.py"],
    ),
    "nki": (["0.5.0", "0.6.0", "0.7.0"], ["nki"]),
    "neuronx_cc": (["2.26.6360.0", "2.27.5334.0"], []),
    "torch_neuronx": (["2.14.3.0.1"], ["torch_neuronx"]),
    "islpy": (["2026.1", "2026.2.2"], []),
    "rocm": (["10.1.0"], []),
    "amd_torch_device_gfx1250": (["2.14.0+rocm10.1.0"], []),
    "amd_aiter": (["0.1.20"], ["aiter"]),
}


def pack(project, name, version, contents):
    needs = ["islpy~=2026.1"] if name == "neuronx_cc" else []
    with zipfile.ZipFile(project.wheel(name, version, code=None, requires=needs), "a") as wheel:
        for part in contents:
            for path in [DOUBLES / part] if "." in part else (DOUBLES / part).rglob("*.py"):
                wheel.write(path, path.relative_to(DOUBLES))
        if name == "torch":
            wheel.writestr("real-torch.pth", str(metadata.distribution("torch").locate_file("")))


@pytest.fixture
def nox(project):
    """With ci/matrix.toml as it is, but for this Python, small cases, and no vendor's index."""
    text = (REPOSITORY / "ci/matrix.toml").read_text()
    text = re.sub(r'\npython = ".*?"|\ntier = "full"', "", text)
    nowhere = (project.folder / "wheels").as_uri()
    project.write("ci/matrix.toml", re.sub(r'index = ".*?"', f'index = "{nowhere}"', text))
    for name, (versions, contents) in WHEELS.items():
        for version in versions:
            pack(project, name, version, contents)
    pack(project, "torch_neuronx", "2.9.0.2.15.32035", ["torch_xla"])
    with zipfile.ZipFile(next(project.folder.glob("wheels/torch_neuronx-2.9*")), "a") as wheel:
        wheel.writestr("torch_neuronx.py", "")
    project.environ["PIP_FIND_LINKS"] = str(project.folder / "wheels")

    def run(env, select="", code=0, suites=(), **variables):
        picks = [f"--kg-test={suite}::*" for suite in suites]  # each other suite would import torch
        project.nox("-s", env, "--", "-q", "-k", select, *picks, code=code, **variables)
        results = project.matrix["results"].values()
        run = project.column(env)["run"]
        cells = {
            test: cells[env] for tests in results for test, cells in tests.items() if env in cells
        }
        return {t.split("::")[-1]: cell for t, cell in cells.items() if cell.get("run", run) == run}

    return run


def statuses(results):
    return {result["status"] for result in results.values()}


def test_every_session_is_listed(project, nox):
    listed = re.findall(r"^[*-] (\S+)", project.nox("--list"), re.MULTILINE)
    for family in (
        "neuron-2.x neuron-2.31 neuron-2.32 neuron-sim-0.6 neuron-sim-0.7 cuda-12 cuda-13",
        "rocm-gfx1250 rocm-gfx950 rocm-gfx942 rocm-gfx1250-triton pygpukit-cuda pygpukit-cpu",
        "triton-3.6 triton-3.7 triton-3.8 triton-3.9 fla compile-gfx1250-triton-3.6",
        "liger-0.5.3 liger-0.6 liger-0.8",
        "compile-gfx1250 compile-gfx950 compile-gfx942 compile-sm90",
    ):
        assert set(family.split()) <= set(listed)
    default = [session["session"] for session in json.loads(project.nox("--list", "--json"))]
    assert default == ["cpu", "trnsparse-0.4", "trnsparse-0.6", "triton-3.9", "liger-0.8"]


@pytest.mark.parametrize("env", ["neuron-2.x", "rocm-gfx1250"])
def test_without_the_hardware(project, nox, env):
    assert nox(env) == {}
    assert project.column(env)["state"] == "no-device"


def test_the_native_device_is_not_tried_on_an_older_chip(project, nox):
    machines.neuron(project, "Trn1", chips=1, cores=2)
    assert nox("neuron-2.x") == {}
    assert "trn2 or trn3, and found 2 x trn1" in project.column("neuron-2.x")["reason"]


def test_aiter_sim_is_skipped_without_a_source_tree(project):
    for name in ("noxfile.py", "ci/matrix.toml"):
        project.write(name, (REPOSITORY / name).read_text())
    said = project.nox("-s", "aiter-sim", KERNELGRID_AITER_SOURCE="", CI="true")
    for chip in ("gfx942", "gfx1250"):
        assert f"aiter-sim-{chip} skipped: KERNELGRID_AITER_SOURCE is not set" in said
    assert "aiter-sim" not in project.kernelgrid("plan", KERNELGRID_AITER_SOURCE="")


def test_nki_kernels_on_the_native_device(project, nox):
    machines.neuron(project, "Trn2", chips=1, cores=2)
    results = nox("neuron-2.x")
    assert len(results) == 147
    for test, result in results.items():  # no guard band reaches the device's copies
        assert result["status"] == ("unsupported" if "[memory-" in test else "passed")
    assert project.column("neuron-2.x")["evidence"] == "device"

    few = "bfloat16 and (129 or strided)"
    assert statuses(nox("neuron-2.x", few, code=1, DOUBLE_FAULT="wrong")) == {"failed"}
    for result in nox("neuron-2.x", few, code=1, DOUBLE_FAULT="fallback").values():
        assert "fell back to the CPU" in result["message"]
    for result in nox("neuron-2.x", few, code=1, DOUBLE_FAULT="raise").values():
        assert "the kernel does not compile" in result["message"]
    nox("neuron-2.x", few, code=1, NKI_SIMULATOR="1")
    assert "no kernel would run on the device" in project.column("neuron-2.x")["reason"]


def test_a_users_own_nki_modules(project, nox):
    machines.neuron(project, "Trn2", chips=1, cores=2)
    project.write(
        "mine.py",
        """
        import nki, nki.language as nl
        @nki.jit
        def vae_self_attention(q, k, v, identity, softmax_scale=None):
            _, d, length = q.shape
            assert (d % 128, length % 512, v.shape) == (0, 0, (1, length, d))
            weights = (q.data.float().mT @ k.data.float() * softmax_scale).softmax(-1)
            return nl.Tile((weights @ v.data.float()).transpose(0, 1).bfloat16(), nl.shared_hbm)
        """,
    )
    results = nox("neuron-2.x", "attention", suites=["vae"], KERNELGRID_VAE_ATTENTION="mine")
    for test, result in results.items():
        is_checked = "bfloat16" in test and "[memory-" not in test
        assert result["status"] == ("passed" if is_checked else "unsupported")


@pytest.mark.parametrize(
    ("env", "evidence"), [("neuron-2.31", "device"), ("neuron-sim-0.7", "simulator")]
)
def test_trnsparse_never_falls_back(project, nox, env, evidence):
    machines.neuron(project, "Trn1", chips=1, cores=2)
    few = "spmm and float32 and (128x128 or 2x2 or 128-threshold)"
    if evidence == "simulator":
        few += " or 129to130 or 129-d40"
    results = nox(env, few)
    assert statuses(results) == {"passed"}
    assert project.column(env)["evidence"] == evidence
    for fault in ("raise", "wrong"):
        assert statuses(nox(env, few, code=1, DOUBLE_FAULT=fault)) == {"failed"}


def test_trnsparses_faults_on_the_host_are_known_on_neuron_too(project, nox):
    machines.neuron(project, "Trn2", chips=1, cores=2)
    project.write("ci/expected.toml", (REPOSITORY / "ci/expected.toml").read_text())
    few = "float32 and (nan-entry or scale-0.1-block128 or ragged-100) or 1e-18-float16"
    results = nox("neuron-2.32", f"({few}) and not bsr")
    assert [result["status"] for result in results.values()] == ["xfailed"] * 6


def test_aiter_on_gfx1250(project, nox):
    machines.amd(project, 120500)
    served = ["fused", "gdn", "paged", *ATTENTION]
    results = nox("rocm-gfx1250", suites=served, ROCM_PATH="/opt/rocm-7.2")
    assert statuses(results) == {"passed", "unsupported"}  # and so no unsafe call, which aborts
    assert project.column("rocm-gfx1250")["evidence"] == "device"
    assert {test.partition("[")[0] for test, r in results.items() if r["status"] == "passed"} == {
        f"test_{row}"
        for row in [
            "rmsnorm_residual",
            "swiglu",
            "geglu",
            "gated_delta_rule",
            "write_kv_cache",
            "varlen_attention",
            "varlen_attention_asm",
            "entry_points_agree",
        ]
    }
    for test, status in {
        "rmsnorm_residual[33x127-float32]": "passed",
        "rmsnorm_residual[33x127-float16]": "unsupported",
        "swiglu[259x40-float16]": "passed",
        "varlen_attention[d128-noncausal-256-keys-bfloat16]": "unsupported",
        "varlen_attention_asm[d128-noncausal-256-keys-bfloat16]": "passed",
    }.items():
        assert results[f"test_{test}"]["status"] == status
    for check in ("layouts", "memory-d128-empty-sequences", "state"):
        result = results[f"test_varlen_attention[{check}-bfloat16]"]
        assert result["status"] == "passed"
        assert "not_checked" not in result.get("properties", {})  # huge-stride is no gap here
    for test, status in (("e4m3fn-scattered", "passed"), ("e4m3fnuz-scattered", "unsupported")):
        assert results[f"test_write_kv_cache[{test}-bfloat16]"]["status"] == status
    # The double lacks the Triton kernels that `aiter-sim` runs for real.
    lacking = results["test_paged_attention[ungrouped-bfloat16]"]["message"]
    assert "has no aiter.ops.triton.attention.pa_decode" in lacking
    results = nox("rocm-gfx1250", "state", code=1, suites=["norm", "rope", "conv1d", "quant"])
    assert statuses(results) == {"unsupported"}  # and so the session fails, as nothing ran
    few = "d64-sink-ragged-bfloat16"
    for fault, red in (
        ("wrong", ["varlen_attention", "varlen_attention_asm"]),
        ("other-route", ["entry_points_agree"]),
    ):
        results = nox("rocm-gfx1250", few, code=1, suites=ATTENTION, DOUBLE_FAULT=fault)
        assert {t for t, r in results.items() if r["status"] == "failed"} == {
            f"test_{row}[{few}]" for row in red
        }


def test_the_two_suspected_aiter_bugs_would_show(project, nox):
    machines.amd(project, 90402)
    few = "d128-sink or without_ck"
    nox("rocm-gfx942", few, suites=ATTENTION)
    results = nox("rocm-gfx942", few, suites=ATTENTION, code=1, DOUBLE_FAULT="suspected")
    assert {test for test, result in results.items() if result["status"] == "failed"} == {
        "test_varlen_attention[d128-sink-bfloat16]",
        "test_lse_layout_without_ck[d64-ungrouped-bfloat16]",
    }


def test_a_store_past_aiters_lse_would_show(project, nox):
    machines.amd(project, 90402)
    few = "empty-sequences-bfloat16"
    results = nox("rocm-gfx942", few, suites=["attention"], code=1, DOUBLE_FAULT="overrun")
    assert statuses(results) == {"passed", "failed"}
    for test, result in results.items():
        assert ("48 elements past the end" in result.get("message", "")) == ("[memory-" in test)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        (
            'install = ["aiter"]\nimports = ["aiter"]',
            "is not the SDK. PyPI's aiter is an unrelated",
        ),
        ('install = ["nki"]', "nki 0.0.1 is not the SDK. PyPI holds only placeholders"),
        ('install = ["torch-neuronx"]', "is not the SDK. PyPI holds only placeholders"),
        ('install = ["nki>=0.3"]', "PyPI holds only placeholders"),
    ],
)
@pytest.mark.integration(essential=True)
def test_pypis_namesakes_never_count_as_the_sdk(project, keys, said):
    project.configure(env=keys)
    project.kernelgrid("run", "cpu", code=3)
    assert project.column()["state"] == "install-failed"
    assert said in project.column()["reason"]

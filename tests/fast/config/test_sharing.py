"""`per-device`, as a key of an environment and of a suite."""

import pytest

from kernelgrid.base.errors import UsageError
from kernelgrid.config import project as config
from kernelgrid.config.sharing import per_device

CUDA, NEURON = (f'hardware = {{ vendor = "{vendor}" }}' for vendor in ("cuda", "neuron"))


def load(tmp_path, suite, env):
    text = f"[suites.unit]\npytest = []\n{suite}\n[suites.b]\npytest = []\n[envs.a]\n{env}"
    (tmp_path / "matrix.toml").write_text(text)
    return config.load(tmp_path / "matrix.toml", tmp_path)


@pytest.mark.parametrize(
    ("suite", "env", "expected"),
    [
        ("", CUDA, 1),
        ("", f"{CUDA}\nper-device = 8", 8),
        ("per-device = 4", CUDA, 4),
        ("per-device = 1", f"{CUDA}\nper-device = 8", 1),
        ("per-device = 4", "", 1),
        ("per-device = 1", f"{NEURON}\nper-device = 1", 1),
    ],
)
def test_the_suites_number_stands_where_there_is_a_device(tmp_path, suite, env, expected):
    project = load(tmp_path, suite, env)
    assert per_device(project.envs["a"], project.suites["unit"]) == expected


@pytest.mark.parametrize(
    ("suite", "env", "said"),
    [
        ("", f"{NEURON}\nper-device = 2", "envs.a.per-device: Neuron cores cannot be shared"),
        ("per-device = 2", NEURON, "suites.unit.per-device: 'a' runs this suite, and Neuron"),
        ("", "per-device = 2", "envs.a.per-device: needs 'hardware'"),
        ("", f"{CUDA}\nper-device = 0", "envs.a.per-device: .*greater than or equal to 1"),
        ("per-device = 9999", CUDA, "suites.unit.per-device: .*less than or equal to 256"),
        ("per-device = true", CUDA, "suites.unit.per-device: .*number"),
    ],
)
def test_a_fault_names_the_key(tmp_path, suite, env, said):
    with pytest.raises(UsageError, match=said):
        load(tmp_path, suite, env)


def test_a_neuron_environment_may_leave_out_a_suite_that_shares(tmp_path):
    assert load(tmp_path, "per-device = 2", f'{NEURON}\nsuites = ["b"]').suites_of("a") == ["b"]

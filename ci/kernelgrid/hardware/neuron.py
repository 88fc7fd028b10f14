"""AWS Trainium and Inferentia. A device here is one logical NeuronCore."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from kernelgrid.hardware.probing import (
    Engine,
    Mismatch,
    NotFound,
    ask,
    check_small_op,
    numbered,
    read,
    sdk,
    system_path,
)
from kernelgrid.hardware.signals import (
    Counted,
    Sight,
    Signal,
    StandIn,
    Work,
    jax_allocations,
    loaded,
)
from kernelgrid.model.device import Device
from kernelgrid.model.words import Evidence, Proof

_PLACEHOLDER = (
    "PyPI holds only placeholders for Neuron's packages. The SDK is on AWS's Neuron index."
)
IMPOSTORS = {
    "nki": (r"0\.0\.\d+|0\.1", _PLACEHOLDER),
    "nki-library": (r"0\.0\.[12]", _PLACEHOLDER),
    "neuronx-cc": (r"1\.0(\.post\d+)?", _PLACEHOLDER),
    "torch-neuronx": (r"1\.0", _PLACEHOLDER),
}
TORCH_DEVICE = "neuron"
WHY_NOT_SHARED = "Neuron cores cannot be shared, since the runtime gives each to one process"
DEVICE_FILES = r"neuron\d+"
CACHES_BY_NAME: dict[str, str] = {}
STAND_INS = [
    StandIn("NKI_SIMULATOR", "nki"),
    StandIn("TORCH_NEURONX_COMPILE_ONLY", "torch_neuronx", Evidence.COMPILE_ONLY),
    StandIn("NEURON_EXTRACT_GRAPHS_ONLY", "torch_xla", Evidence.COMPILE_ONLY),
]
UNCOUNTED_STACKS = ["jax_neuronx", "nrtpy", "spike"]

_VARIABLE = "NEURON_RT_VISIBLE_CORES"
_SYSFS = "sys/devices/virtual/neuron_device"
_RUNTIME = "opt/aws/neuron/lib/libnrt.so.1"  # a link to a file that is named for its version
_PAIRED_CORES = ("trn2", "trn3")  # by default, two physical cores make a logical one


def find_devices(environ: Mapping[str, str]) -> list[Device]:
    chips = numbered(system_path(_SYSFS, environ), "neuron")
    if not chips:
        raise NotFound(f"/{_SYSFS} is absent, so the Neuron driver is not loaded")
    driver = _driver_and_runtime(environ)
    listed = _listed_cores(environ)
    cores: list[Device] = []
    for number, chip in chips:
        # A container's sysfs shows all of the host's chips, and its /dev only its own.
        if not system_path(f"dev/neuron{number}", environ).exists():
            continue
        arch = read(chip / "info/architecture/instance_type").lower()
        width = 1
        if arch in _PAIRED_CORES and environ.get("NEURON_LOGICAL_NC_CONFIG") != "1":
            width = 2
        physical = listed.get(number) or _cores_in_sysfs(chip)
        for first in range(0, physical, width):
            locks = tuple(f"neuron{number}-{core}" for core in range(first, first + width))
            cores.append(Device(str(len(cores)), arch, locks, driver=driver))
    if not cores:
        raise NotFound("no chip has a /dev/neuron* with cores")
    if environ.get(_VARIABLE):
        ranges = re.findall(r"(\d+)(?:-(\d+))?", environ[_VARIABLE])
        allowed = (cores[int(first) : int(last or first) + 1] for first, last in ranges)
        cores = list(dict.fromkeys(core for part in allowed for core in part))
        if not cores:
            raise NotFound(f"{_VARIABLE}={environ[_VARIABLE]!r} hides every core")
    return cores


def _driver_and_runtime(environ: Mapping[str, str]) -> str:
    """Their versions. The runtime is the host's, so it is not pinned, and may be too old."""
    driver = read(system_path("sys/module/neuron/version", environ))
    library = Path(os.path.realpath(system_path(_RUNTIME, environ)))
    if found := re.fullmatch(r"libnrt\.so\.(\d+(\.\d+)+)", library.name):
        return f"{driver or 'unknown'} with runtime {found[1]}"
    return driver


def _cores_in_sysfs(chip: Path) -> int:
    count = read(chip / "core_count")  # only root may read it
    return len(numbered(chip, "neuron_core")) or (int(count) if count.isdigit() else 0)


def _listed_cores(environ: Mapping[str, str]) -> dict[int, int]:
    """Physical cores per chip by neuron-ls, where that is installed and answers."""
    tools = str(system_path("opt/aws/neuron/bin", environ))
    try:
        return {
            chip["neuron_device"]: chip["nc_count"] * chip.get("logical_neuroncore_config", 1)
            for chip in json.loads(
                ask("neuron-ls", "--json-output", environ=environ, also_in=tools)
            )
        }
    except (NotFound, ValueError, KeyError, TypeError):
        return {}


def select(ids: Sequence[str]) -> dict[str, str | None]:
    is_range = len(ids) > 1 and list(map(int, ids)) == list(range(int(ids[0]), int(ids[-1]) + 1))
    cores = f"{ids[0]}-{ids[-1]}" if is_range else ",".join(ids)
    return {_VARIABLE: cores, "NEURON_RT_NUM_CORES": None}


def container_options(engine: Engine) -> list[str]:
    options = [f"--env={_VARIABLE}", "--env=NEURON_LOGICAL_NC_CONFIG"]
    if not re.search("/dev/neuron|AWS_NEURON_VISIBLE_DEVICES", engine.own_options):
        # Each chip must be named, and only the first is sure to be on an unknown host.
        chips = [node for node in engine.nodes if re.fullmatch(DEVICE_FILES, node)]
        options += [f"--device=/dev/{chip}" for chip in chips or ["neuron0"]]
    return options


def signals(devices: int) -> list[Signal]:
    return [_ExecutedOps(), Counted(_xla_executions, Proof.LAUNCH), jax_allocations()]


class _ExecutedOps:
    """The native backend keeps the names of the ops that it has queued for the device."""

    def start(self) -> None:
        if hasattr(loaded("torch_neuronx"), "get_executed_ops"):
            loaded("torch_neuronx").clear_op_tracking()

    def stop(self) -> Work | Sight:
        backend = loaded("torch_neuronx")
        if not hasattr(backend, "get_executed_ops"):
            return Sight.ABSENT
        ops = set(backend.get_executed_ops()) - set(backend.get_fallback_ops())
        return Work(Proof.LAUNCH, tuple(sorted(map(str, ops)))) if ops else Sight.IDLE


def _xla_executions() -> int | Sight:
    metrics, runtime = loaded("torch_xla.debug.metrics"), loaded("torch_xla.runtime")
    if not (metrics and runtime):
        return Sight.BLIND if loaded("torch_xla") else Sight.ABSENT
    data = metrics.metric_data("ExecuteTime")  # None before the first graph
    return int(data[0]) if data and runtime.device_type() == "NEURON" else 0


def caches(folder: Path) -> dict[str, str]:
    return {
        "NEURON_COMPILE_CACHE_URL": str(folder / "neuron-xla"),
        "TORCH_NEURONX_NEFF_CACHE_DIR": str(folder / "neuron-neff"),
        "TORCH_NEURONX_NEFF_LOCAL_CACHE_DIR": str(folder / "neuron-neff-local"),
        "TORCH_NEURONX_HLO_CACHE_DIR": str(folder / "neuron-hlo"),
        "NKI_TRACE_CACHE_URL": str(folder / "nki-trace"),
    }


def confirm(arch: str) -> bool:
    torch = sdk("torch")
    if not torch:
        return False
    if not sdk("torch_neuronx"):
        raise Mismatch(f"torch {torch.__version__} has no torch-neuronx beside it")
    if hasattr(torch, "neuron"):  # the native backend
        _check_native(torch)
        return True
    if not sdk("torch_xla"):
        raise Mismatch("torch-neuronx offers neither the `neuron` device nor torch-xla")
    target = sdk("torch_xla.runtime").device_type()
    if target != "NEURON":
        raise Mismatch(f"torch-xla runs on {target}, not on NEURON")
    if not _only_compiles():
        check_small_op(torch, sdk("torch_xla.core.xla_model").xla_device())
    return True


def _check_native(torch: Any) -> None:
    """An op that does not compile may run on the CPU instead, and so give the right answer."""
    if _only_compiles():
        return
    backend = sdk("torch_neuronx")
    backend.clear_op_tracking()
    check_small_op(torch, "neuron")
    if fallen := backend.get_fallback_ops():
        raise Mismatch(f"torch-neuronx ran {', '.join(map(str, fallen))} on the CPU")


def _only_compiles() -> bool:
    """Whether the SDK is told to run nothing. Then every output is a placeholder."""
    return any(one.is_on for one in STAND_INS if one.evidence is Evidence.COMPILE_ONLY)

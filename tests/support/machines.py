"""Doubles of machines with accelerators: their tools' output and sysfs trees, as documented."""

import os
import shlex
import shutil
from pathlib import Path

DOUBLES = Path(__file__).parents[1] / "doubles"


def put(root, path, text=""):
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    (root / path).write_text(text)
    return root / path


def tool(project, name, script):
    put(project.folder, f"bin/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)
    project.environ["PATH"] = f"{project.folder / 'bin'}{os.pathsep}{project.environ['PATH']}"


def nvidia(project, *capabilities, mig=()):
    """GPU i has the UUID GPU-i000-aaaa; those in `mig` have two slices."""
    put(project.folder, "sysroot/dev/nvidia0")
    rows, listing = [], []
    for i, capability in enumerate(capabilities):
        mode = "Enabled" if i in mig else "[N/A]"
        rows.append(f"{i}, GPU-{i}000-aaaa, NVIDIA H100, {capability}, 580.65.06, [N/A], {mode}")
        listing.append(f"GPU {i}: NVIDIA H100 (UUID: GPU-{i}000-aaaa)")
        listing += [f"  MIG 3g.40gb Device {j}: (UUID: MIG-{i}{j})" for j in (0, 1) if i in mig]
    table, tree = (shlex.quote("\n".join(lines)) for lines in (rows, listing))
    tool(project, "nvidia-smi", f'if [ "$1" = -L ]; then echo {tree}; else echo {table}; fi')


def amd(project, *versions, closed=()):
    """A CPU node, then a GPU per `gfx_target_version`; those in `closed` have no render node."""
    root, nodes = project.folder / "sysroot", "sys/class/kfd/kfd/topology/nodes"
    put(root, "dev/kfd")
    put(root, "sys/module/amdgpu/version", "6.16.6\n")
    put(root, f"{nodes}/0/properties", "cpu_cores_count 64\ngfx_target_version 0\n")
    for i, version in enumerate(versions):
        put(
            root,
            f"{nodes}/{9 + i}/properties",  # across 9 and 10, which sort wrongly as text
            f"gfx_target_version {version}\ndrm_render_minor {128 + i}\nunique_id {0xAB0 + i}\n",
        )
        if i not in closed:
            put(root, f"dev/dri/renderD{128 + i}")


def neuron(project, instance_type, chips, cores, runtime=""):
    """As an ordinary user sees it, to whom `core_count` is closed."""
    root = project.folder / "sysroot"
    if runtime:
        library = put(root, f"opt/aws/neuron/lib/libnrt.so.{runtime}")
        library.with_name("libnrt.so.1").symlink_to(library.name)
    put(root, "sys/module/neuron/version", "2.30.2.0\n")
    for i in range(chips):
        chip = f"sys/devices/virtual/neuron_device/neuron{i}"
        (root / chip / "core_count").mkdir(parents=True, exist_ok=True)  # unreadable to root too
        for core in range(cores):
            (root / chip / f"neuron_core{core}").mkdir(exist_ok=True)
        put(root, f"{chip}/info/architecture/instance_type", f"{instance_type}\n")
        put(root, f"dev/neuron{i}")


def gpu_torch(project, *, cuda=None, hip=None, available=True, capability=(9, 0), gcn=""):
    """A `torch` in sdk/ that answers what a GPU build is asked, and notes the mask at import."""
    shutil.copy(DOUBLES / "small_torch.py", project.write("sdk/small_torch.py"))
    project.write(
        "sdk/torch.py",
        f"""
        import os
        from types import SimpleNamespace as Namespace
        from small_torch import memory_stats, open_device, tensor
        __version__ = "2.13.0"
        mask_at_import = os.environ.get("CUDA_VISIBLE_DEVICES")
        version = Namespace(cuda={cuda!r}, hip={hip!r})
        cuda = Namespace(
            is_available=lambda: {available} and open_device(),
            get_device_capability=lambda i: {capability},
            get_device_properties=lambda i: Namespace(gcnArchName={gcn!r}),
            memory_stats=memory_stats,
        )
        """,
    )

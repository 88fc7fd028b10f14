"""A strict stand-in for the clients of Docker and Podman. It talks to no daemon.

It refuses what the real ones refuse, and every option that it does not know. The command really
runs, on this machine, with only the variables and the device nodes that a container would get.
It does not hide the machine's files, but notes the mounts for the tests to check.

    container_engine.py docker|podman FOLDER ARGUMENTS...

FOLDER has images.json, with each image's variables, and gets calls.jsonl.
"""

import csv
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

KIND, FOLDER = sys.argv[1], Path(sys.argv[2])
HOST = FOLDER / "sysroot"
FLAGS = {"--rm"}
VALUED = {
    *("--name", "--entrypoint", "--workdir", "--user", "--env", "--mount", "--volume"),
    *("--device", "--group-add", "--security-opt", "--shm-size", "--ipc"),
    *(["--gpus"] if KIND == "docker" else []),
}


def refuse(message):
    print(f"{KIND}: {message}", file=sys.stderr)
    sys.exit(125)


def parse(words):
    options = {name: [] for name in (*FLAGS, *VALUED)}
    while words and words[0].startswith("-"):
        name, equals, value = words.pop(0).partition("=")
        if name not in options:
            refuse(f"unknown flag: {name}")
        if name in VALUED and not equals:
            value = words.pop(0)
        options[name].append(value)
    if not words:
        refuse("'run' requires at least 1 argument")
    return options, words[0], words[1:]


def mounts_of(options):
    """Whether each target is writable."""
    found = []
    for text in options["--mount"]:
        fields = dict(field.partition("=")[::2] for field in next(csv.reader([text])))
        if fields.keys() - {"type", "source", "target", "readonly"} or fields["type"] != "bind":
            refuse(f"invalid argument {text!r} for --mount")
        found.append((fields["source"], fields["target"], "readonly" not in fields))
    for text in options["--volume"]:
        source, target, *mode = text.split(":")
        if mode not in ([], ["ro"], ["rw"]):
            refuse(f"invalid volume specification: {text}")
        found.append((source, target, mode != ["ro"]))
    for source, target, _ in found:
        if not (os.path.isabs(source) and os.path.isabs(target) and os.path.exists(source)):
            refuse(f"bind source path does not exist: {source}")
        if source != target:
            refuse("this double cannot move a folder")
    mounts = {target: is_writable for _, target, is_writable in found}
    if len(mounts) < len(found):
        refuse("Duplicate mount point")
    return mounts


def sysroot_for(options, name):
    """All of the host's /sys, and those of its /dev that were asked for."""
    root = FOLDER / "containers" / name
    (root / "dev").mkdir(parents=True)
    if (HOST / "sys").exists():
        (root / "sys").symlink_to(HOST / "sys")
    for device in options["--device"]:
        if KIND == "podman" and device == "nvidia.com/gpu=all":
            options["--gpus"] = ["all"]
        elif not (device.startswith("/dev/") and (HOST / device[1:]).exists()):
            refuse(f'error gathering device information while adding custom device "{device}"')
        else:
            (root / device[1:]).parent.mkdir(exist_ok=True)
            copy = shutil.copytree if (HOST / device[1:]).is_dir() else shutil.copy
            copy(HOST / device[1:], root / device[1:])
    if options.get("--gpus"):
        if not (HOST / "dev/nvidia0").exists():
            refuse("could not select device driver with capabilities: [[gpu]]")
        shutil.copy(HOST / "dev/nvidia0", root / "dev")
        (root / "bin").mkdir()
        shutil.copy(FOLDER / "bin/nvidia-smi", root / "bin")
    return root


def check_groups(groups):
    if "keep-groups" in groups and (KIND == "docker" or len(groups) > 1):
        refuse("keep-groups is Podman's, and goes with no other --group-add")
    for group in groups:
        if group not in ("keep-groups", "video") and not group.isdigit():
            refuse(f"unable to find group {group}")


def variables_of(options, image, root):
    variables = {**image, "SCRATCH": str(FOLDER)}  # by which a test finds processes left behind
    for text in options["--env"]:
        name, equals, value = text.partition("=")
        if equals or name in os.environ:
            variables[name] = value if equals else os.environ[name]
    return variables | {"KERNELGRID_SYSROOT": str(root), "PATH": f"{root}/bin:{variables['PATH']}"}


def run(words):
    options, image, arguments = parse(words)
    images = json.loads((FOLDER / "images.json").read_text())
    if image not in images:
        refuse(f"pull access denied for {image}, repository does not exist")
    name, workdir = options["--name"][-1], options["--workdir"][-1]
    if not re.fullmatch(r"[a-zA-Z0-9][\w.-]+", name):
        refuse(f"Invalid container name ({name})")
    if not options["--entrypoint"]:
        refuse("this image's own entry point ignores its arguments")
    check_groups(options["--group-add"])
    mounts = mounts_of(options)
    for path in (workdir, *filter(os.path.isabs, arguments)):
        if not any(map(Path(path).is_relative_to, mounts)):
            refuse(f"{path} is not in the container")
    variables = variables_of(options, images[image], sysroot_for(options, name))
    note(options=options, mounts=mounts)
    command = [options["--entrypoint"][-1], *arguments]
    container = subprocess.Popen(command, cwd=workdir, env=variables, start_new_session=True)
    (FOLDER / "container.pid").write_text(str(container.pid))
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda number, _: container.send_signal(number))
    code = container.wait()
    sys.exit(code if code >= 0 else 128 - code)


def note(**call):
    with (FOLDER / "calls.jsonl").open("a") as calls:
        print(json.dumps(call), file=calls)


match sys.argv[3:]:
    case ["--version"]:
        print("podman version 5.4.2" if KIND == "podman" else "Docker version 28.2.2")
    case ["run", *words]:
        run(words)
    case ["rm", "--force", name]:
        note(removed=name)
    case words:
        refuse(f"unknown command: {words}")

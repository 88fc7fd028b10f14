"""Packages that are compiled against an SDK, with real uv and gcc."""

import http.server
import os
import shutil
import sys
import tarfile
import threading
from pathlib import Path
from unittest import mock

import pytest

from kernelgrid.base.redact import Redactor
from kernelgrid.config.project import load
from kernelgrid.environments.refusals import Refusals
from kernelgrid.environments.uv_process import Uv
from kernelgrid.environments.venv import Venv
from kernelgrid.model.words import CannotRun

pytestmark = pytest.mark.integration(essential=True)  # they mostly wait for uv and for builds

# A build backend with setuptools' habits, at a fraction of its cost: it keeps build/, trusts
# whatever is in there, and puts an editable install's library into the source.
BACKEND = """
import os, pathlib, shutil, subprocess, zipfile

def pack(folder, files):
    info, name = "kgext-1.dist-info", "kgext-1-py3-none-any.whl"
    with zipfile.ZipFile(os.path.join(folder, name), "w") as wheel:
        for path, data in files.items():
            wheel.writestr(path, data)
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\\nName: kgext\\nVersion: 1\\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr(f"{info}/RECORD", "".join(record(*file) for file in files.items()))
    return name

def record(path, data):
    import base64, hashlib
    value = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
    return f"{path},sha256={value},{len(data)}\\n"

def library():
    import kgsdk
    built = pathlib.Path("build/lib/kernel.so")
    if not built.exists():
        built.parent.mkdir(parents=True, exist_ok=True)
        flags = ["-shared", "-nostdlib", f"-DSDK={kgsdk.VERSION}"]
        subprocess.run(["cc", *flags, "-o", built, "csrc/kernel.c"], check=True)
        with open(os.environ["SCRATCH"] + "/compiled", "a") as log:
            log.write(".")
    return built

def prepare_metadata_for_build_wheel(folder, *_, **__):
    zipfile.ZipFile(os.path.join(folder, pack(folder, {}))).extractall(folder)
    return "kgext-1.dist-info"

prepare_metadata_for_build_editable = prepare_metadata_for_build_wheel

def build_wheel(folder, *_, **__):
    files = {str(path): path.read_bytes() for path in pathlib.Path("kgext").glob("*.py")}
    return pack(folder, files | {"kgext/kernel.so": library().read_bytes()})

def build_editable(folder, *_, **__):
    shutil.rmtree("build", ignore_errors=True)  # setuptools builds these in a temporary folder
    shutil.copy(library(), "kgext")
    return pack(folder, {"kgext.pth": os.getcwd().encode()})
"""
PYPROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
"""
MODULE = """
import ctypes, pathlib
ANSWER = ctypes.CDLL(str(pathlib.Path(__file__).resolve().with_name("kernel.so"))).answer() + {}
"""
# A script, since pytest would take longer. Python puts the checkout first on its path too.
SUITE = 'command = ["python", "check.py"]'
CHECK = """
import kgext, os, pathlib
pathlib.Path(os.environ["SCRATCH"], os.environ["COLUMN"]).write_text(str(kgext.ANSWER))
"""


class Kernel:
    """A project whose answer adds up the SDK's version, a header's tens and Python's hundreds."""

    def __init__(self, project):
        self.project = project
        project.environ["PIP_FIND_LINKS"] = str(project.folder / "wheels")
        project.wheel("kgsdk", "1")
        project.wheel("kgsdk", "2")
        project.write("pyproject.toml", PYPROJECT)
        project.write("backend.py", BACKEND)
        project.write("csrc/kernel.c", '#include "tens.h"\nint answer() { return TENS + SDK; }')
        project.write("csrc/tens.h", "#define TENS 10")
        project.write("kgext/__init__.py", MODULE.format(100))
        project.write("check.py", CHECK)
        (project.folder / "compiled").touch()

    def configure(self, entry):
        column = f"""
            [envs."sdk-v{{version}}"]
            versions = ["1", "2"]
            env = {{ COLUMN = "{{version}}" }}
            install = [
                "kgsdk=={{version}}",
                {{ packages = ["{entry}"], args = ["--no-build-isolation"] }},
            ]
        """
        self.project.configure(SUITE, "default = false", column)

    def answer(self, sdk):
        return int((self.project.folder / str(sdk)).read_text())

    @property
    def compiled(self):
        return len((self.project.folder / "compiled").read_text())

    def provide(self, sdk, *, refresh=False, resolve=False):
        """Install as a run would, and return what was said. A whole run takes much longer."""
        root, name, said = self.project.root, f"sdk-v{sdk}", []
        steps = load(root / "ci/matrix.toml", root).env(name).install
        with mock.patch.dict(os.environ, self.project.environ, clear=True):
            venv = Venv(root / ".nox" / name, root, "", steps, Redactor({}))
            venv.provide(refresh=refresh, resolve=resolve, say=said.append)
        return "\n".join(said)

    def run(self, sdk, **how):
        """The answer, and how many times the compiler has run so far."""
        self.provide(sdk, **how)
        python = self.project.root / f".nox/sdk-v{sdk}/bin/python"
        self.project.call(python, "-I", "check.py", code=0, COLUMN=str(sdk))
        return self.answer(sdk), self.compiled


@pytest.fixture
def kernel(project):
    return Kernel(project)


def test_an_editable_folder_is_built_once_for_each_column_and_source(project, kernel):
    kernel.configure("-e .")
    project.write("build/lib/kernel.so", "what the user built")
    project.write("kgext/kernel.so", "what the user built")
    project.nox("-j", "2")
    assert (kernel.answer(1), kernel.answer(2), kernel.compiled) == (111, 112, 2)
    project.write("kgext/__init__.py", MODULE.format(2000))
    assert kernel.run(1) == (2011, 2)
    assert kernel.run(1, resolve=True) == (2011, 2)
    project.write("csrc/tens.h", "#error broken")
    with pytest.raises(CannotRun, match="#error broken"):
        kernel.run(1)
    project.write("csrc/tens.h", "#define TENS 20")
    assert kernel.run(1) == (2021, 3)
    assert project.read("kgext/kernel.so") == "what the user built"


def test_a_folder_in_a_listing_follows_python_without_compiling(project, kernel):
    kernel.configure("-rpins/all.txt")
    project.write("pins/all.txt", "-r local.txt")
    project.write("pins/local.txt", ".")
    project.commit()
    assert kernel.run(2) == (112, 1)
    project.write("kgext/__init__.py", MODULE.format(2000))
    assert kernel.run(2) == (2012, 1)
    project.write("kgext/more.py", "MORE = 300")
    project.write("kgext/__init__.py", "from .more import MORE" + MODULE.format("MORE"))
    assert kernel.run(2) == (312, 1)
    assert kernel.run(2, refresh=True) == (312, 2)


def test_a_source_archive_is_built_once_for_each_sdk(project, kernel):
    kernel.configure("kgext")
    with tarfile.open(project.folder / "wheels/kgext-1.tar.gz", "w:gz") as archive:
        archive.add(project.root, "kgext-1")
    assert kernel.run(1) == (111, 1)
    assert kernel.run(2) == (112, 2)
    shutil.rmtree(project.root / ".nox")
    assert kernel.run(2, resolve=True) == (112, 2)
    project.wheel("kgsdk", "2", "VERSION = '3'")  # built again, under the same name
    assert kernel.run(2) == (113, 3)


def test_a_build_is_repeated_when_its_own_step_resolves_to_another_sdk(project, kernel):
    # uv installs the rest of a step first only for a package whose name it knows.
    project.write("pyproject.toml", f'{PYPROJECT}[project]\nname = "kgext"\nversion = "1"')
    project.write("sdk.txt", "kgsdk==1")
    project.configure(
        SUITE,
        more="""
        [envs.sdk-v1]
        env = { COLUMN = "1" }
        install = ["-r sdk.txt", ".", "--no-build-isolation-package kgext"]
        """,
    )
    assert kernel.run(1) == (111, 1)
    project.write("sdk.txt", "kgsdk==2")
    assert kernel.run(1) == (112, 2)


def test_the_checkout_does_not_stand_in_for_an_installed_package(project):
    project.write("yaml/__init__.py", "raise SystemExit('the checkout')")
    project.write("tests/__init__.py")
    project.write("tests/test_a.py", "import yaml\ndef test_a(): pass\ndef test_b(): pass")
    project.configure('pytest = ["tests"]\nworkers = 2', 'install = ["pyyaml"]')
    assert "not the project's yaml/" in project.run()


class Index(http.server.BaseHTTPRequestHandler):
    """Answers with the status that its path begins with; `/403/` has one package all the same."""

    def do_GET(self):
        has_it = self.path == "/403/kgserved/"
        body = b'<a href="kgserved-1-py3-none-any.whl">1</a>' if has_it else b""
        self.send_response(200 if has_it else int(self.path.split("/")[1]))
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Index) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://ci:expired-word@127.0.0.1:{server.server_port}"
        server.shutdown()


def test_an_index_that_refuses_is_an_error(project, kernel, server):
    project.environ |= {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
    project.environ["PIP_INDEX_URL"] = f"{server}/404"
    for status, keys in (
        ("401", f'index = "{server}/401"'),
        ("403", f'index = "{server}/403"'),
        ("401", f'args = ["--extra-index-url", "{server}/401"]'),
    ):
        step = f'{{ packages = ["kgdemo"], {keys} }}'
        project.configure(SUITE, more=f"[envs.sdk-v1]\ninstall = [{step}]")
        with pytest.raises(CannotRun, match=f"refuses us: {status}") as refusal:
            kernel.provide(1)
        assert "expired-word" not in refusal.value.reason


def test_a_bucket_may_answer_403_for_a_name_that_it_lacks(tmp_path, server):
    variables = {"NO_PROXY": "127.0.0.1", "UV_CACHE_DIR": str(tmp_path / "uv")}
    refusals = Refusals(Uv(tmp_path, Redactor({})), Path(sys.executable), [], variables)
    [warning] = refusals.check(f"{server}/403", ["kgserved", "kgother"], must_serve=True)
    assert "403 Forbidden for kgother," in warning


def test_uvs_warnings_are_shown_on_every_run(project, kernel):
    project.configure(SUITE, more='[envs.sdk-v1]\ninstall = ["kgsdk[tset]"]')
    for _ in range(2):
        [warning] = [line for line in kernel.provide(1).splitlines() if "warning" in line]
        assert "extra named `tset`" in warning

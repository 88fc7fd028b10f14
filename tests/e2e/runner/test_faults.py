"""Each fault costs only its culprit, in one process or in workers, with `preload` or without."""

import shutil
import subprocess
import textwrap

import pytest

INNOCENT = {f"test_{when}[{i}]": "passed" for when in ("before", "after") for i in range(4)}
INNOCENT |= {"test_wrong": "failed"}

HELPERS = """
    import ctypes, signal

    poisoned = False

    def health():
        if poisoned:
            raise RuntimeError("an illegal memory access was encountered")

    def hang():
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        while True:
            ctypes.PyDLL(None).sleep(1000)  # PyDLL keeps the GIL
"""


MODES = ["1-plain", "2-plain", "1-preload", "2-preload"]


def in_bulk_once(name, *, large, small):
    """Runs a test in every mode, but at its large size only in the one with the most parts."""
    sizes = [(mode, large if mode == "2-preload" else small) for mode in MODES]
    return pytest.mark.parametrize(("faulty", name), sizes, indirect=["faulty"])


@pytest.fixture(params=MODES)
def faulty(project, request):
    """Writes a suite with a culprit in its midst."""
    workers, preload = request.param.split("-")

    def write(culprit="", timeout=60):
        project.configure(
            f'pytest = ["tests"]\nworkers = {workers}\ntimeout = {timeout}',
            'pythonpath = ["lib"]\nhealth = "device:health"\n'
            + ('preload = ["numpy"]' if preload == "preload" else ""),
        )
        project.write("lib/device.py", HELPERS)
        project.write(
            "tests/test_main.py",
            "import atexit, ctypes, os, signal, subprocess, sys, time\nimport device, pytest\n"
            '@pytest.mark.parametrize("i", range(4))\ndef test_before(i): device.health()\n'
            f"{textwrap.dedent(culprit)}\n"
            '@pytest.mark.parametrize("i", range(4))\ndef test_after(i): device.health()\n'
            "def test_wrong(): assert 1 == 2\n",
        )

    project.run_all = lambda: project.run("--jobs", "2", code=1)
    return write


def test_deaths_name_their_cause_and_the_drivers_last_words(project, faulty):
    faulty("""
        def test_segfault(): ctypes.string_at(0)
        def test_abort():
            os.write(2, b"Memory access fault by GPU node-1\\n")
            os.abort()
        def test_abort_under_capfd(capfd):
            os.write(2, b"GPU Hang\\n")
            os.abort()
        def test_killed(): os.kill(os.getpid(), signal.SIGKILL)
        def test_group_killed(): os.killpg(0, signal.SIGKILL)
        def test_exit(): os._exit(0)
    """)
    project.run_all()
    causes = {
        "test_segfault": "killed by SIGSEGV",
        "test_abort": "killed by SIGABRT: Memory access fault by GPU node-1",
        "test_abort_under_capfd": "killed by SIGABRT: GPU Hang",
        "test_killed": "killed by SIGKILL",
        "test_group_killed": "killed by SIGKILL",
        "test_exit": "exited with code 0",
    }
    assert project.statuses() == INNOCENT | dict.fromkeys(causes, "crashed")
    assert {test: project.results()[test]["message"] for test in causes} == causes
    assert "in test_segfault" in project.xml()


def test_hang_with_the_gil_held_and_signals_blocked(project, faulty):
    faulty("def test_hang(): device.hang()", timeout=4)
    project.run_all()
    assert project.statuses() == INNOCENT | {"test_hang": "timeout"}
    assert "in hang\n" in project.xml()
    hung = project.results()["test_hang"]
    assert hung["message"] == f"no end after {hung['seconds']:g} s"


def test_faults_in_collection_cost_one_file_each(project, faulty):
    faulty(timeout=4)
    project.write("tests/test_a_hang.py", "import device\ndevice.hang()")
    project.write("tests/test_b_crash.py", "import os\nos.abort()")
    project.write("tests/test_c_error.py", "import no_such_sdk")
    project.write("tests/test_d_exit.py", "raise SystemExit(0)")
    project.write("tests/sub/conftest.py", "import os\nos.abort()")
    project.write("tests/sub/test_below.py", "def test_below(): pass")
    project.run_all()
    assert project.statuses() == INNOCENT | {
        "tests/test_a_hang.py": "timeout",
        "tests/test_b_crash.py": "crashed",
        "tests/test_c_error.py": "error",
        "tests/test_d_exit.py": "error",
        "tests/sub": "crashed",
    }
    assert "no_such_sdk" in project.results()["tests/test_c_error.py"]["message"]


@pytest.mark.parametrize(
    ("action", "status", "message"),
    [
        ("os.abort", "error", "killed by SIGABRT at exit"),
        ("device.hang", "timeout", "no end at exit after 4 s"),
    ],
)
def test_fault_at_exit_belongs_to_the_suite(project, faulty, action, status, message):
    faulty(f"def test_plants_it(): atexit.register({action})", timeout=4)
    project.run_all()
    assert project.statuses() == INNOCENT | {"test_plants_it": "passed", "(suite)": status}
    assert project.results()["(suite)"]["message"] == message


@pytest.mark.parametrize("preload", ["[]", '["json"]'], ids=["plain", "preload"])
def test_a_worker_that_xdist_gives_up_on_at_exit_has_hung(project, preload):
    project.configure('pytest = ["tests"]\nworkers = 2', f"preload = {preload}")
    project.write(
        "tests/test_a.py", "import atexit, time\ndef test(): atexit.register(time.sleep, 99)"
    )
    project.run("--jobs", "2", code=1)
    assert project.statuses() == {"test": "passed", "(suite)": "timeout"}
    assert project.results()["(suite)"]["message"].startswith("no end at exit")


def test_xdist_breaking_down_over_a_dead_worker_costs_only_the_culprit(project, faulty):
    faulty("def test_crash(): os._exit(3)")
    # It does so by chance, when it hands the dead worker's tests to one that has just died too.
    project.write(
        "tests/conftest.py",
        "def pytest_handlecrashitem(): raise OSError('cannot send (already closed?)')",
    )
    project.run_all()
    assert project.statuses() == INNOCENT | {"test_crash": "crashed"}


def test_a_passing_test_that_kills_the_device_is_blamed(project, faulty):
    faulty("def test_poison(): device.poisoned = True")
    project.run_all()
    assert project.statuses() == INNOCENT | {"test_poison": "crashed"}
    assert "illegal memory access" in project.results()["test_poison"]["message"]


@in_bulk_once("count", large=200, small=12)  # xdist alone gives up after 4 for each worker
def test_each_of_many_crashes_gives_a_result(project, faulty, count):
    faulty(f"""
        @pytest.mark.parametrize("i", range({count}))
        def test_crash(i): os.kill(os.getpid(), signal.SIGKILL)
    """)
    project.run_all()
    assert project.statuses() == INNOCENT | {f"test_crash[{i}]": "crashed" for i in range(count)}


def test_leaked_processes_end_with_their_suite(project, faulty):
    faulty("""
        def test_leak():
            subprocess.Popen(["sleep", "1000"])
            subprocess.Popen(["sh", "-c", "sleep 1000 & sleep 1000"], start_new_session=True)
            if os.fork() == 0:
                os.setsid()
                time.sleep(1000)
    """)
    project.run_all()
    assert project.processes() == []
    assert project.statuses() == INNOCENT | {"test_leak": "passed"}


@in_bulk_once("megabytes", large=200, small=3)
def test_floods_and_binary_output_leave_small_valid_reports(project, faulty, megabytes):
    faulty(f"""
        def test_flood():
            print("the head")
            for _ in range({megabytes}):
                os.write(1, (b"x" * 99 + b"\\n") * 10_000)
            print("the tail")
            assert False
        def test_binary():
            os.write(2, b"nul \\0 \\x1b[31mred\\x1b[0m bad \\xff\\xfe ]]>\\n")
            raise ValueError("\\0 \\x1b[1m \\ud800 <b>" + "long" * 100_000)
    """)
    output = project.run_all()
    assert project.statuses() == INNOCENT | {"test_flood": "failed", "test_binary": "failed"}
    xml = project.xml()
    assert all(part in xml for part in ("the head", "the tail", "nul \\x00 red bad"))
    assert "\x1b" not in output
    assert len(output) < 100_000
    assert sum(p.stat().st_size for p in project.root.glob("reports/**/*")) < 400_000


def test_a_device_that_is_dead_from_the_start_blames_no_test(project):
    project.configure(env='health = "device:health"')
    project.write("device.py", "def health(): raise RuntimeError('no GPU')")
    project.write("tests/test_a.py", "def test_a(): pass")
    project.run(code=1)
    assert project.statuses() == {"test_a": "missing", "(suite)": "error"}


@pytest.mark.parametrize(
    ("conftest", "status", "said"),
    [
        ("import os; os.abort()", "crashed", "SIGABRT at start-up"),
        ("import time; time.sleep(1000)", "timeout", "no end at start-up"),
        ("import no_such_sdk", "error", "no_such_sdk"),
        ("def pytest_collection_modifyitems(): 1 / 0", "error", "ZeroDivisionError"),
        ("import os\ndef pytest_collection_modifyitems(): os.abort()", "crashed", "collection"),
    ],
)
def test_a_broken_conftest_is_one_result(project, conftest, status, said):
    project.configure('pytest = ["tests"]\nworkers = 1\ntimeout = 4')
    project.write("conftest.py", conftest)
    project.write("tests/test_a.py", "def test_a(): pass")
    project.run(code=1)
    assert project.statuses()["(suite)"] == status
    assert said in project.results()["(suite)"]["message"]


@pytest.mark.parametrize("fault", ["import no_such_sdk", "import os; os.abort()"])
def test_a_broken_file_named_with_a_test_spares_the_other_arguments(project, fault):
    project.configure('pytest = ["test_a.py::test_a", "test_b.py::test_b"]\nworkers = 1')
    project.write("test_a.py", fault)
    project.write("test_b.py", "def test_b(): pass")
    project.run(code=1)
    assert set(project.statuses()) == {"test_a.py", "test_b"}
    assert project.statuses()["test_b"] == "passed"


def test_unwritable_reports_give_a_clear_error(project):
    project.configure()
    project.write("tests/test_a.py", "def test_a(): pass")
    project.write("reports", "a file where the folder should be")
    assert "cannot write" in project.run(code=3)


@pytest.mark.parametrize("blocks", [1, 4, 16])
def test_a_file_size_limit_spoils_no_report(project, blocks):
    project.configure()
    project.write(
        "tests/test_a.py",
        "import pytest\n@pytest.mark.parametrize('i', range(300))\ndef test_a(i): pass",
    )
    project.run()
    before = {p: p.read_bytes() for p in project.root.glob("reports/**/[!._]*") if p.is_file()}
    limited = f'ulimit -f {blocks}; exec "$0" run cpu --here'
    output = project.call("bash", "-c", limited, shutil.which("kernelgrid"), code=3)
    assert "cannot write" in output
    assert {path: path.read_bytes() for path in before} == before
    assert not list(project.root.glob("reports/**/*.tmp"))
    project.run()
    assert set(project.statuses().values()) == {"passed"}


def test_a_disk_that_fills_during_the_run_loses_no_finished_result(project):
    unshare = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace for a small file system")
    project.configure()
    project.write(
        "tests/test_a.py",
        """
        import contextlib, pytest
        def test_first(): pass
        def test_fill():
            with contextlib.suppress(OSError), open("reports/ballast", "wb", 0) as file:
                while True: file.write(b"x" * 4096)
        @pytest.mark.parametrize("i", range(200))
        def test_later(i): pass
        """,
    )
    script = """
        mkdir reports && mount -t tmpfs -o size=1m small reports
        "$0" run cpu --here; echo "exit $?"
        rm reports/ballast; "$0" report; cp -r reports kept
    """
    output = project.call(*unshare, "bash", "-c", script, shutil.which("kernelgrid"), code=0)
    assert "No space left on device" in output
    assert "exit 3" in output
    (project.root / "kept").replace(project.root / "reports")
    assert project.column()["state"] == "interrupted"
    assert project.statuses()["test_first"] == "passed"
    assert project.statuses()["test_later[199]"] == "missing"


def test_a_worker_that_waits_for_a_slower_one_has_not_hung(project):
    project.configure('pytest = ["tests", "--dist=loadfile"]\nworkers = 2\ntimeout = 4')
    project.write("tests/test_quick.py", "def test_quick(): pass")
    project.write(
        "tests/test_slow.py",
        "import pytest, time\n@pytest.mark.parametrize('i', range(7))\ndef test(i): time.sleep(1)",
    )
    project.run("--jobs", "2")
    tests = ["test_quick", *(f"test[{i}]" for i in range(7))]
    assert project.statuses() == dict.fromkeys(tests, "passed")

"""Scripts and binaries as suites."""

import pytest

CASES = r"cases = '\[(?P<status>\w+)\] (?P<name>\w+)'"


def script(project, body, keys=""):
    project.configure(f'command = ["python", "check.py"]\n{keys}')
    project.write("check.py", f"import os, sys, time\n{body}")


@pytest.mark.parametrize(
    ("body", "status", "said"),
    [
        ("print('fine')", "passed", ""),
        ("sys.exit('too far off')", "failed", "exited with code 1: too far off"),
        ("print('  [FAIL] conv')", "failed", "printed: [FAIL] conv"),
        ("print('GPU fault'); os.abort()", "crashed", "killed by SIGABRT: GPU fault"),
        ("print('launching'); time.sleep(1000)", "timeout", "no result within 3 s: launching"),
        ("os.system('setsid sleep 1000 &')", "passed", ""),
    ],
)
def test_judged_by_its_end(project, body, status, said):
    script(project, body, "timeout = 3")
    project.run(code=int(status != "passed"))
    result = project.results()["(suite)"]
    assert (result["status"], result["message"]) == (status, said)


@pytest.mark.parametrize(
    ("lines", "end", "code", "expected"),
    [
        ("[PASS] a|[SKIP] b", "", 0, {"a": "passed", "b": "skipped"}),
        ("[PASS] a|[FAIL] b", "", 1, {"a": "passed", "b": "failed"}),
        ("[PASS] a|[FAIL] b", "sys.exit(1)", 1, {"a": "passed", "b": "failed"}),
        ("[PASS] a", "sys.exit(2)", 1, {"a": "passed", "(suite)": "failed"}),
        ("[FAIL] a", "os.abort()", 1, {"a": "failed", "(suite)": "crashed"}),
        ("[FAIL] a|[PASS] a", "", 1, {"a": "failed", "a #2": "passed"}),
        ("[PASS] a|[FAIL]", "", 1, {"a": "passed", "(suite)": "failed"}),
        ("[MAYBE] a", "", 1, {"a": "error"}),
        ("all is well", "", 1, {"(suite)": "error"}),
        ("[SKIP] a", "", 3, {"a": "skipped"}),
    ],
)
def test_judged_by_its_lines(project, lines, end, code, expected):
    script(project, f"print(*{lines.split('|')}, sep='\\r\\n', end='')\n{end}", CASES)
    project.run(code=code)
    assert project.statuses() == expected


def test_each_case_gets_the_whole_timeout(project):
    script(
        project, "for i in range(5): time.sleep(1); print(f'[PASS] c{i}')", f"{CASES}\ntimeout=4"
    )
    project.run()
    assert project.statuses() == {f"c{i}": "passed" for i in range(5)}


def test_a_flood_is_searched_whole_but_kept_short(project):
    script(project, "for i in range(200): print('x\\n' * 500_000, '[FAIL] here' * (i == 99))")
    project.run(code=1)
    assert project.results()["(suite)"]["message"] == "printed: [FAIL] here"
    assert len(project.xml()) < 40_000


def test_judged_by_its_own_junit_files_but_never_by_old_ones(project):
    xml = (
        '<testsuite name="gtest"><testcase classname="Conv" name="k1"/>'
        '<testcase classname="Conv" name="k3"><failure message="off"/></testcase>'
        '<testcase classname="Conv" name="k5" status="notrun"/></testsuite>'
    )
    script(project, f"open('out.xml', 'w').write({xml!r})", 'junit = "*.xml"')
    project.run(code=1)
    assert project.statuses() == {"k1": "passed", "k3": "failed", "k5": "skipped"}

    project.write("check.py", "")
    project.run(code=1)
    current = {t: r["status"] for t, r in project.results().items() if not r.get("outdated")}
    assert current == {"(suite)": "error"}


def test_a_compiled_program_that_segfaults(project):
    project.write("check.c", "int main(void) { return *(volatile int *)0; }")
    project.call("cc", "-o", "check", "check.c", code=0)
    project.configure('command = ["./check"]', more='[suites.gone]\ncommand = ["./gone"]')
    project.run(code=1)
    assert project.results()["(suite)"]["message"] == "killed by SIGSEGV"
    assert "cannot start ./gone" in project.results("gone")["(suite)"]["message"]


def test_a_late_pass_is_flaky(project):
    body = "first = not os.path.exists('tried'); open('tried', 'w')\n"
    body += "print('[PASS] a'); print('[FAIL] b' if first else '[PASS] b')"
    script(project, body, f"{CASES}\nretries = 1")
    project.run()
    assert project.statuses() == {"a": "passed", "b": "flaky"}

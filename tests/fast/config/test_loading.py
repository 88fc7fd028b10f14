"""matrix.toml and expected.toml: what they mean, and how a fault in them is worded."""

import pytest

from kernelgrid.base.errors import UsageError
from kernelgrid.config import project as config
from kernelgrid.config.expansion import Origin

SUITE = '[suites.unit]\npytest = ["tests"]\n'
GOOD = f'{SUITE}[envs.cpu]\ndescription = "naïve"\n'
KNOWN = '[[known]]\ntest = "unit::*"\nstatus = "failed"\nreason = "why"\n'


def load(tmp_path, matrix, expected=""):
    for name, text in (("matrix.toml", matrix), ("expected.toml", expected)):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return config.load(tmp_path / "matrix.toml", tmp_path)


@pytest.mark.parametrize(
    ("text", "key", "remedy"),
    [
        ("[envs.cpu]\ninstal = []", "envs.cpu.instal", "Did you mean 'install'?"),
        ("[envs.cpu]\nruns_on = []", "envs.cpu.runs_on", "Did you mean 'runs-on'?"),
        ('[envs.a]\non = ["pull-request"]', "envs.a.on[1]", "Did you mean 'pull_request'?"),
        ('[envs.a]\non = ["label:"]', "envs.a.on[1]", "Name the label"),
        ('[envs.a]\npaths = ["/csrc"]', "envs.a.paths[1]", "from the project's root"),
        ('[envs.a]\npaths = ["*.{cu,h}"]', "envs.a.paths[1]", "a pattern of its own"),
        ('[envs.a]\nruns-on = { grup = "g" }', "envs.a.runs-on.grup", "Did you mean 'group'?"),
        ("[envs.a]\nruns-on = [1]", "envs.a.runs-on[1]", "text in quotes"),
        ("[envs.a]\njob-timeout = 9000", "envs.a.job-timeout", "7200"),
        ("[env.cpu]", "env", "Did you mean 'envs'?"),
        ('[envs.cpu]\ntier = "smok"', "envs.cpu.tier", "Did you mean 'smoke'?"),
        ('[envs.cpu]\nsuites = ["unti"]', "envs.cpu.suites", "Did you mean 'unit'?"),
        ('[envs.cpu]\ninstall = "torch"', "envs.cpu.install", "Write a list"),
        ('[envs.cpu]\ninstall = ["torch=2"]', "install[1]", "not a requirement"),
        ('[envs.cpu]\ninstall = ["-r \'x"]', "install[1]", "quot"),
        ('[envs.cpu]\ninstall = [{ package = ["a"] }]', "install[1].package", "'packages'?"),
        ('[envs.a]\ninstall = ["a", "b", "c", { package = 1 }]', "install[4].package", "unknown"),
        ('[envs.a]\ninstall = ["a", "b", { packages = ["c"] }, "d=1"]', "install[4]", "'d=1'"),
        ('[envs.a]\ninstall = ["a", "b", { packages = ["c", 1] }]', "[3].packages[2]", "quotes"),
        ('[envs.a]\ninstall = ["a", "b", 3]', "install[3]", "Write a requirement in quotes"),
        ("""[envs.a]\ninstall = ["a; os_name ~= 'x'"]""", "install[1]", "cannot be evaluated"),
        ('[envs.a]\nenv = { "A=B" = "1" }', 'envs.a.env."A=B"', "the name of a variable"),
        ('[envs."n-{version}"]\nversions = ["1", "1"]', '"n-{version}"', "declared twice"),
        ("[envs.cpu]\nenv = { A = 1 }", "envs.cpu.env.A", "text in quotes"),
        ("[envs.cpu]\npython = 3.10", "envs.cpu.python", "text in quotes"),
        ('[envs.cpu]\nimports = ["torch-xla"]', "envs.cpu.imports[1]", "name of a module"),
        ('[envs.cpu]\nhealth = "a.b"', "envs.cpu.health", "module:function"),
        ('[envs.cpu]\nevidence = "device"', "envs.cpu.evidence", "needs 'hardware'"),
        ('[envs.a]\nhardware = { vendor = "rocn" }', "hardware.vendor", "Did you mean 'rocm'?"),
        ('[envs.a]\nhardware = { arch = "x" }', "hardware.vendor", "required"),
        ('[envs.a]\nhardware = { vendor = "cuda", arch = [] }', "hardware.arch", "or a list"),
        ('[envs.a]\nhardware = { vendor = "cuda", arch = [9.0] }', "hardware.arch", "found [9.0]"),
        ('[envs."t-{version}"]\nversions = [3.10]', '"t-{version}".versions[1]', "in quotes"),
        ('[envs."t-{version}"]', 'envs."t-{version}"', "Add versions"),
        ('[envs.t]\nversions = ["1"]', "envs.t", 'Write [envs."t-{version}"]'),
        ("[envs.neuron-2.x]", "envs.neuron-2.x", 'Write [envs."neuron-2.x"]'),
        ("[envs.cuda-12.8]", "envs.cuda-12.8", 'Write [envs."cuda-12.8"]'),
        ('[envs."../up"]', 'envs."../up"', "Try 'up'"),
        ('[envs."matrix.json"]', 'envs."matrix.json"', "Try 'matrix-json'"),
        ('[envs.a]\nextends = "b"\n[envs.b]\nextends = "a"', "extends", "a -> b -> a is a loop"),
        ('[envs.a]\nextends = "bas"\n[envs.base]', "envs.a.extends", "Did you mean 'base'?"),
        ('[envs.a]\nextends = "b"\n[envs.b]\nenv = 1', "envs.b.env", "Write a table"),
        ('[envs."neuron-2.3"]\n[envs."neuron-2.30"]', '"neuron-2.30"', "Spell it 'neuron-v2.30'"),
        ('[envs."n-{version}"]\nversions = ["2.3", "2.30"]', '"n-{version}"', "'n-v2.30'"),
        ('[envs."cuda-12.8"]\n[envs.cuda-12-8]', "envs.cuda-12-8", "Spell it 'cuda-v12-8'"),
        ("[envs.cpu]\n[envs.CPU]", "envs.CPU", "Spell it 'CPU-v2'"),
        ("", "envs", "Add a table"),
        ("timeout = 0\n[envs.a]", "suites.unit.timeout", "greater than 0"),
        ("workers = true\n[envs.a]", "suites.unit.workers", 'Write "auto"'),
        ('fail-on = "["\n[envs.a]', "suites.unit.fail-on", "not a regular expression"),
        ('command = ["x"]\n[envs.a]', "suites.unit", "not both"),
        ('[suites.b]\ncommand = ["x"]\ncases = "x"\n[envs.a]', "suites.b.cases", "two groups"),
        ('[suites.b]\ncommand = [""]\n[envs.a]', "suites.b.command", "Put the program first"),
        ("retries = 999999999999\n[envs.a]", "suites.unit.retries", "less than or equal to"),
        ('[envs.a]\npython = "\\u0000"', "envs.a.python", "without a NUL"),
        ("[envs.a]\ntier =\u00a0'full'", "not valid TOML", "NO-BREAK SPACE"),
        ("[envs.a]\ntier = \u201cfull\u201d", "not valid TOML", "LEFT DOUBLE QUOTATION MARK"),
        ("[envs.a]\ntier =\n", "not valid TOML", "line 4"),
        ("[envs.cpu", "not valid TOML", "end of document"),
    ],
)
def test_a_fault_in_the_matrix_names_file_key_and_remedy(tmp_path, text, key, remedy):
    with pytest.raises(UsageError) as error:
        load(tmp_path, SUITE + text)
    assert str(error.value).startswith(f"{tmp_path}/matrix.toml: ")
    assert f"{key}: " in str(error.value)
    assert remedy in str(error.value)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('reason = "why"', "", r"known\[1\].reason: this key is required"),
        ('"why"', '" "', "Say why"),
        ('"failed"', '"fail"', "Did you mean 'failed'"),
        ('"unit::*"', '"test_a"', "can match no test"),
        ("[[known]]", '[[known]]\nwhen = "<=0.6"', "Write a range"),
        ("[[known]]", "[known]", r"\[\[known\]\]"),
    ],
)
def test_a_fault_in_the_known_failures(tmp_path, old, new, said):
    with pytest.raises(UsageError, match=rf"expected\.toml: .*{said}"):
        load(tmp_path, GOOD, KNOWN.replace(old, new))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "\r\r\n"])
def test_files_as_editors_save_them(tmp_path, encoding, newline):
    project = load(tmp_path, *(t.replace("\n", newline).encode(encoding) for t in (GOOD, KNOWN)))
    assert project.envs["cpu"].description == "naïve"
    assert project.known[0].reason == "why"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_another_encoding_is_refused_by_line(tmp_path, newline):
    with pytest.raises(UsageError, match="line 4 is not UTF-8"):
        load(tmp_path, GOOD.replace("\n", newline).encode("latin-1"))


def test_cut_utf_16_is_refused_by_line(tmp_path):
    text = f"# \u0a0a holds the byte of a line feed\n{GOOD}"
    with pytest.raises(UsageError, match="line 5 is not UTF-16"):
        load(tmp_path, text.encode("utf-16")[:-1])


EXTREMES = {
    "lists": ("x = " + "[" * 2000 + "]" * 2000, "nested too deeply"),
    "tables": ("x = " + "{ a = " * 2000 + "1" + "}" * 2000, "nested too deeply"),
    "dots": ("x" + ".a" * 400 + " = 1", "nested too deeply"),
    "endless dots": ("x" + ".a" * 3000 + " = 1", "a key is nested too deeply"),
    "digits": ("x = " + "9" * 5000, "64 bits"),
    "version": (f'x = "a=={"9" * 5000}"', "x: holds a number of thousands of digits"),
    "hexadecimal": ("x = 0x" + "f" * 5000, "x: this number does not fit in 64 bits"),
}


@pytest.mark.parametrize(("line", "cause"), EXTREMES.values(), ids=EXTREMES)
def test_extreme_toml_gets_a_message(tmp_path, line, cause):
    with pytest.raises(UsageError, match=rf"matrix\.toml: .*{cause}"):
        load(tmp_path, GOOD + line)
    with pytest.raises(UsageError, match=rf"expected\.toml: .*{cause}"):
        load(tmp_path, GOOD, KNOWN + line)


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [("a{99999999999999}", "too large"), ("(" * 2000 + ")" * 2000, "nested too deeply")],
    ids=["repeat", "groups"],
)
def test_an_extreme_regular_expression_gets_a_message(tmp_path, pattern, cause):
    with pytest.raises(UsageError, match=rf"suites\.unit\.fail-on: .*{cause}"):
        load(tmp_path, f'{SUITE}fail-on = "{pattern}"\n[envs.a]')


def test_an_extreme_requirement_gets_a_message(tmp_path):
    requirement = "a; " + "(" * 2000 + "os_name == 'x'" + ")" * 2000
    with pytest.raises(UsageError, match=r"matrix\.toml: .*requirement"):
        load(tmp_path, f'{GOOD}install = ["{requirement}"]')
    with pytest.raises(UsageError, match=r"expected\.toml: .*(requirement|range)"):
        load(tmp_path, GOOD, f'{KNOWN}when = "{requirement}"')


def test_a_variable_that_no_process_could_get_is_refused(tmp_path):
    with pytest.raises(UsageError, match=r"envs\.cpu\.env\.A: is too long"):
        load(tmp_path, f'{GOOD}env.A = "{"x" * 200_000}"')


def test_thousands_of_environments_that_extend_each_other(tmp_path):
    heirs = "".join(f'[envs.e{n}]\nextends = "e{n + 1}"\n' for n in range(2000))
    envs = load(tmp_path, f'{SUITE}{heirs}[envs.e2000]\ntier = "full"').envs
    assert [env.tier for env in envs.values()] == ["full"] * 2001


def test_steps_are_dumped_as_stored_digests_expect(tmp_path):
    install = 'install = ["a", "-e .", { packages = ["b"], index = "i" }, "c"]'
    dump = load(tmp_path, GOOD + install).envs["cpu"].model_dump()
    assert dump["install"] == [
        {"packages": ["a", "-e ."], "index": "", "env": {}, "args": []},
        {"packages": ["b"], "index": "i", "env": {}, "args": []},
        {"packages": ["c"], "index": "", "env": {}, "args": []},
    ]


def test_versions_and_extends(tmp_path):
    envs = load(
        tmp_path,
        f"""{SUITE}
        [envs._base]
        env = {{ A = "base", B = "base" }}
        tags = ["base"]
        tier = "full"
        [envs."sdk-{{version}}"]
        extends = "_base"
        versions = ["2.9", "2.10"]
        install = ["sdk=={{version}}.*", "numpy", {{ packages = ["x"], index = "i/{{version}}" }}]
        env = {{ B = "{{version}}" }}
        tags = ["own"]
        [envs.newest]
        extends = "sdk-{{version}}"
        install = ["sdk"]
        env = {{ B = "newest" }}
        """,
    ).envs
    assert list(envs) == ["sdk-2.9", "sdk-2.10", "newest"]
    env = envs["sdk-2.10"]
    assert (env.env, env.tags, env.tier) == ({"A": "base", "B": "2.10"}, ["own"], "full")
    assert [(step.packages, step.index) for step in env.install] == [
        (["sdk==2.10.*", "numpy"], ""),
        (["x"], "i/2.10"),
    ]


def test_an_environment_remembers_its_table_and_version(tmp_path):
    project = load(
        tmp_path,
        f"""{SUITE}
        [envs.gpu-0]
        [envs."cuda-12-sdk-{{version}}"]
        versions = ["3.9", "3.10rc1"]
        [envs.newest]
        extends = "cuda-12-sdk-{{version}}"
        """,
    )
    assert project.origins == {
        "gpu-0": Origin(),
        "cuda-12-sdk-3.9": Origin("cuda-12-sdk-{version}", {"version": "3.9"}),
        "cuda-12-sdk-3.10rc1": Origin("cuda-12-sdk-{version}", {"version": "3.10rc1"}),
        "newest": Origin(),
    }

"""`matrix`, `exclude`, `also-install` and an environment's `pytest`."""

import pytest

from kernelgrid.base.errors import UsageError
from kernelgrid.config import project as config
from kernelgrid.config.expansion import Origin
from kernelgrid.running.provenance import first_release_digest

SUITE = '[suites.unit]\npytest = ["tests"]\n'
GRID = '[envs."t{t}-n{n}"]\nmatrix = { t = ["1", "2"], n = ["8", "9"] }\n'


@pytest.fixture
def load(tmp_path):
    def load(text, suites=SUITE):
        (tmp_path / "matrix.toml").write_text(suites + text)
        return config.load(tmp_path / "matrix.toml", tmp_path)

    return load


def steps(env):
    return [step.packages for step in env.install]


def test_three_axes_less_one_combination(load):
    project = load("""
        [envs.cpu]
        install = [{ packages = ["torch"], index = "https://example.invalid" }]
        [envs."triton-{triton}-numpy-{numpy}-py{python}"]
        extends = "cpu"
        matrix = { triton = ["3.6", "3.9"], numpy = ["2.2", "2.4"], python = ["3.11", "3.12"] }
        exclude = [{ triton = "3.6", numpy = "2.4", python = "3.11" }]
        python = "{python}"
        also-install = ["triton=={triton}.*", "numpy=={numpy}.*"]
    """)
    assert list(project.envs)[1:] == [
        "triton-3.6-numpy-2.2-py3.11",
        "triton-3.6-numpy-2.2-py3.12",
        "triton-3.6-numpy-2.4-py3.12",
        "triton-3.9-numpy-2.2-py3.11",
        "triton-3.9-numpy-2.2-py3.12",
        "triton-3.9-numpy-2.4-py3.11",
        "triton-3.9-numpy-2.4-py3.12",
    ]
    name = "triton-3.6-numpy-2.4-py3.12"
    assert project.envs[name].python == "3.12"
    assert steps(project.envs[name]) == [["torch"], ["triton==3.6.*", "numpy==2.4.*"]]
    assert steps(project.envs["cpu"]) == [["torch"]]
    assert project.origins[name].tags == ["triton-3.6", "numpy-2.4", "python-3.12"]


@pytest.mark.parametrize(
    ("exclude", "left"),
    [
        ('{ t = "1" }', ["t2-n8", "t2-n9"]),
        ('{ t = ["1", "2"], n = "9" }', ["t1-n8", "t2-n8"]),
        ('{ t = "1" }, { t = "1", n = "8" }, { n = "8" }', ["t2-n9"]),
        ("", ["t1-n8", "t1-n9", "t2-n8", "t2-n9"]),
    ],
)
def test_an_exclusion_may_name_some_axes_and_several_values(load, exclude, left):
    assert list(load(f"{GRID}exclude = [{exclude}]").envs) == left


def test_versions_is_the_axis_version(load):
    project = load("""
        [envs."a{version}-{n}"]
        versions = ["1", "2"]
        matrix.n = ["x"]
        exclude = [{ version = "1" }]
        [envs."b{version}"]
        extends = "a{version}-{n}"
        matrix.version = ["3"]
    """)
    assert {name: origin.axes for name, origin in project.origins.items()} == {
        "a2-x": {"version": "2", "n": "x"},
        "b3": {"version": "3"},
    }


def test_an_heir_adds_narrows_fixes_or_drops_an_axis(load):
    project = load("""
        [envs."t{t}-n{n}"]
        matrix = { t = ["1", "2"], n = ["8", "9"] }
        exclude = [{ t = "1", n = "9" }]
        env = { N = "{n}" }
        [envs."added-t{t}-n{n}-{p}"]
        extends = "t{t}-n{n}"
        matrix.p = ["x"]
        [envs."narrow-t{t}-n{n}"]
        extends = "t{t}-n{n}"
        matrix.t = ["2"]
        [envs."fixed-t{t}"]
        extends = "t{t}-n{n}"
        matrix.n = ["9"]
        [envs."dropped-t{t}"]
        extends = "t{t}-n{n}"
        env = { N = "any" }
        [envs."anew-t{t}-{n}"]
        extends = "fixed-t{t}"
        matrix.n = ["other"]
    """)
    assert {name: env.env["N"] for name, env in list(project.envs.items())[3:]} == {
        "added-t1-n8-x": "8",
        "added-t2-n8-x": "8",
        "added-t2-n9-x": "9",
        "narrow-t2-n8": "8",
        "narrow-t2-n9": "9",
        "fixed-t2": "9",
        "dropped-t1": "any",
        "dropped-t2": "any",
        "anew-t2-other": "9",
    }
    assert project.origins["fixed-t2"] == Origin("fixed-t{t}", {"n": "9", "t": "2"})


def test_an_axis_fills_values_that_have_a_form_and_leaves_other_braces(load):
    env = load("""
        [envs._base]
        tier = "{tier}"
        imports = ["{lib}"]
        hardware = { vendor = "{vendor}" }
        also-install = ["{lib}>=1"]
        env = { A = '${HOME}/{lib} {"a": {}} {other}' }
        [envs."{vendor}-{lib}-{tier}"]
        extends = "_base"
        matrix = { vendor = ["rocm"], lib = ["fla"], tier = ["full"] }
    """).envs["rocm-fla-full"]
    assert (env.tier, env.imports, env.vendor, steps(env)) == (
        "full",
        ["fla"],
        "rocm",
        [["fla>=1"]],
    )
    assert env.env == {"A": '${HOME}/fla {"a": {}} {other}'}


def test_also_install_adds_up_until_an_install_starts_afresh(load):
    envs = load("""
        [envs.a]
        also-install = ["numpy==2.2.*"]
        install = ["numpy==2.4.*"]
        [envs.b]
        extends = "a"
        also-install = [{ packages = ["x"], index = "i" }, "y"]
        [envs.c]
        extends = "b"
        [envs.d]
        extends = "b"
        install = ["z"]
    """).envs
    assert steps(envs["a"]) == [["numpy==2.4.*"], ["numpy==2.2.*"]]  # apart, or they would conflict
    assert steps(envs["b"]) == steps(envs["c"]) == [*steps(envs["a"]), ["x"], ["y"]]
    assert steps(envs["d"]) == [["z"]]


def test_an_environment_is_the_same_however_it_is_written(load):
    """So its stored results and compile caches outlive a new value or exclusion."""
    short = load(f'{GRID}exclude = [{{ t = "2" }}]\nalso-install = ["a=={{t}}"]')
    assert short.envs["t1-n8"] == load('[envs.t1-n8]\ninstall = ["a==1"]').envs["t1-n8"]


@pytest.mark.parametrize(
    ("of_suite", "of_env", "added"),
    [
        (["tests"], ["-m", "not gpu"], []),
        (["-m", "a"], ["-k", "b"], []),
        (["-m", "a or b"], ["-mc"], ["-m", "(a or b) and (c)"]),
        (["-k=a", "-k", "b"], ["-k", "c"], ["-k", "(b) and (c)"]),
        (["-m", "a"], ["-m", ""], []),
        (["--maxfail=1"], ["-m", "a"], []),
    ],
)
def test_a_test_must_fit_the_suite_and_the_column(load, of_suite, of_env, added):
    suites = f'[suites.unit]\npytest = {of_suite}\n[suites.script]\ncommand = ["true"]\n'
    project = load(f"[envs.a]\npytest = {of_env}\n[envs.b]", suites)
    assert project.pytest_arguments("a", "unit") == [*of_suite, *of_env, *added]
    assert project.pytest_arguments("b", "unit") == of_suite
    assert project.pytest_arguments("a", "script") is None


def test_no_result_of_the_first_release_was_made_with_a_columns_arguments(load):
    envs = load('[envs.a]\n[envs.b]\npytest = ["--fast-math"]').envs
    assert first_release_digest(envs["a"], {}, []) != first_release_digest(envs["b"], {}, [])


HEIR = '[envs.heir]\nextends = "t{t}-n{n}"\n'
TEN = str(list("0123456789"))


@pytest.mark.parametrize(
    ("text", "key", "remedy"),
    [
        (GRID.replace("-n{n}", ""), '"t{t}"', 'needs {n}. Write [envs."t{t}-{n}"].'),
        ('[envs.a]\nmatrix.n = ["1"]', "envs.a", 'Write [envs."a-{n}"]'),
        (GRID.replace("{n}", "{m}"), '"t{t}-n{m}"', 'Add matrix.m = ["1.0"]. Its axes are: t, n.'),
        (f'{GRID}python = "{{n}}"\n{HEIR}', "envs.heir", 'one value: matrix.n = ["9"]'),
        (f'{GRID}also-install = ["a=={{t}}"]\n{HEIR}', "envs.heir", "needs {t}"),
        ('[envs."p{p}"]\nmatrix.p = ["3.9", 3.10]', "matrix.p[2]", 'in quotes, such as "3.10"'),
        ('[envs."p{p}"]\nmatrix.p = "3.9"', "matrix.p", "Write a list"),
        ('[envs."p{p}"]\nmatrix.p = []', "matrix.p", "Add a value"),
        ('[envs."p{p}"]\nmatrix = ["1"]', "matrix", "Write a table"),
        ('[envs.a]\nmatrix."a b" = ["1"]', 'matrix."a b"', "starts with a letter"),
        ('[envs."a{version}"]\nversions = ["1"]\nmatrix.version = ["2"]', "version", "Remove one"),
        ('[envs."p{p}"]\nmatrix.p = [">=1"]', '"p{p}"', "a name has up to 100 letters"),
        (GRID + 'exclude = [{ t = "1" }, { nn = "8" }]', "exclude[2].nn", "Did you mean 'n'?"),
        (GRID + 'exclude = [{ t = "3" }]', "exclude[1].t", "matches nothing. Choose from: 1, 2."),
        (GRID + 'exclude = [{ t = ["1", "3"] }]', "exclude[1].t", "'3' matches nothing"),
        (GRID + "exclude = [{ t = 3.10 }]", "exclude[1].t", "in quotes"),
        (GRID + "exclude = [{}]", "exclude[1]", "Name an axis"),
        (GRID + 'exclude = { t = "1" }', "exclude", "square brackets"),
        (GRID + 'exclude = ["t1-n8"]', "exclude[1]", "Write a table"),
        (GRID + 'exclude = [{ t = "1" }, { t = "2" }]', "exclude", "leaves no combination"),
        (GRID + 'exclude = [{ t = "1" }]\n' + HEIR + 'matrix.t = ["1"]', "heir", "exclude = []"),
        (GRID + HEIR + 'exclude = [{ t = "1" }]', "heir.exclude[1].t", "no axis 't'"),
        ('[envs.a]\nexclude = [{ t = "1" }]', "a.exclude[1].t", "no axis 't'"),
        (GRID.replace("}\n", ', exclude = [{ t = "1" }] }\n'), "matrix.exclude", "beside `matrix`"),
        (
            '[envs."a{x}{y}"]\nmatrix = { x = ["1", "11"], y = ["1", "11"] }',
            '"a{x}{y}"',
            """{ x = "1", y = "11" } and { x = "11", y = "1" } would both be named 'a111'""",
        ),
        (GRID + '[envs.a]\nextends = "t1-n8"', "a.extends", 'Extend "t{t}-n{n}", and give'),
        ('[envs._a]\nenv = "{x}"\n[envs.b]\nextends = "_a"\nenv.A = "1"', "_a.env", "a table"),
        (GRID + "[envs.t2-n9]", "envs.t2-n9", "declared twice"),
        ('[envs."a-{p}"]\nmatrix.p = ["3.1", "3.10"]', '"a-{p}"', "Spell it 'a-v3.10'"),
        (
            '[envs."{a}{b}{c}{d}{e}"]\n' + "".join(f"matrix.{x} = {TEN}\n" for x in "abcde"),
            '{e}"',
            "has 100,000 combinations",
        ),
        (GRID + 'also-install = ["a", "b=={tt}"]', "also-install[2]", "'b=={tt}' is not a req"),
        ('[envs._a]\nalso-install = ["a=1"]\n[envs.b]', "_a.also-install[1]", "not a requirement"),
        ('[envs.a]\nalso-install = "b"', "also-install", "Write a list"),
        ('[envs.a]\nalso_install = ["b"]', "also_install", "Did you mean 'also-install'?"),
        ('[envs.a]\npytest = "-x"', "envs.a.pytest", "Write a list"),
        (
            '[suites.b]\ncommand = ["true"]\n[envs.a]\nsuites = ["b"]\npytest = ["-x"]',
            "envs.a.pytest",
            "runs only commands",
        ),
    ],
)
def test_a_mistake_names_its_key_and_the_remedy(load, text, key, remedy):
    with pytest.raises(UsageError) as error:
        load(text)
    assert f"{key}: " in str(error.value)
    assert remedy in str(error.value)

"""A fault in the configuration, or a name that it lacks, exits with 2."""


def test_both_commands_exit_with_2(project):
    project.configure(env="instal = []")
    for output in (project.run(code=2), project.nox("--list", code=2)):
        assert output == (
            "kernelgrid: ci/matrix.toml: envs.cpu.instal: unknown key. Did you mean 'install'?\n"
        )


def test_unknown_names_on_the_command_line(project):
    project.configure()
    assert "Did you mean 'cpu'?" in project.run(env="cpux", code=2)
    assert "Did you mean 'unit'?" in project.run("--suite", "unti", code=2)
    assert "SUITE::TEST" in project.run("--", "--kg-test", "test_a", code=2)

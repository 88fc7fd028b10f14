"""A real run says where each test stands, or where it failed."""


def test_each_result_has_the_users_file_and_line(project):
    project.configure(
        env='pythonpath = ["."]',
        more="""
        [suites.script]
        command = ["echo", "FAIL one"]
        cases = '(?P<status>FAIL) (?P<name>.+)'
        """,
    )
    project.write("kernel.py", "import json\ndef load(text):\n    return json.loads(text)")
    project.write("tests/test_broken.py", "\n#\nimport nothing_of_that_name")
    project.write(
        "tests/test_a.py",
        """
        import kernel, os
        from kernelgrid.model.locations import describe_test
        def test_passes(): pass
        def test_fails():
            kernel.load("[")
        def test_crashes():
            os.abort()
        def make():
            def test(): pass
            describe_test(test, "my_op")
            return test
        test_made = make()
        """,
    )
    project.run(code=1)
    assert {test: (one["file"], one["line"]) for test, one in project.results().items()} == {
        "test_passes": ("tests/test_a.py", 3),
        "test_fails": ("kernel.py", 3),
        "test_crashes": ("tests/test_a.py", 7),
        "test_made": ("tests/test_a.py", 12),
        "tests/test_broken.py": ("tests/test_broken.py", 2),
    }
    assert "my_op | " in project.read("reports/matrix.md")
    assert project.results()["test_made"]["op"] == "my_op"
    assert "runs the whole script" in project.read("reports/matrix.md")

    output = project.kernelgrid("report", "reports/cpu/unit.xml", code=1, GITHUB_ACTIONS="true")
    assert "file=kernel.py,line=3::" in output
    assert "return json.loads(text)" in output
    assert "def raw_decode" not in output
    assert "def raw_decode" in project.xml()

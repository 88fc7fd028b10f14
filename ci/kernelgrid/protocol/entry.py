"""How a module of the runner is started."""


def entry(module: str) -> list[str]:
    """Python's arguments to run a module of the runner.

    Unlike -m, they put the project root last on the path, where it cannot stand in for an
    installed package that the column names.
    """
    code = (
        "import os, sys; sys.path[:] = [*filter(None, sys.path), os.getcwd()]; import runpy; "
        f"runpy.run_module('kernelgrid.runner.{module}', run_name='__main__')"
    )
    return ["-c", code]

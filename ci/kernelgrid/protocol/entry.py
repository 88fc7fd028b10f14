"""How a module of the runner is started, and where it finds installed packages."""

# As JSON: the project's root, and the modules that must not be imported from under it.
GUARDED_VARIABLE = "KERNELGRID_GUARDED"
# The folder, beside the environments, that holds their copies of the source.
COPIES = ".kernelgrid/sources"
# One line of Python that acts on that variable. It suits a .pth file too.
INSTALLED_FIRST = (
    f"import importlib, os; {GUARDED_VARIABLE!r} in os.environ and "
    "importlib.import_module('kernelgrid.runner.spawn.installed_first').guard_imports()"
)


def entry(module: str) -> list[str]:
    """Python's arguments to run a module of the runner.

    Unlike -m, they put the project root last on the path, where it cannot stand in for an
    installed package that the column names.
    """
    code = (
        "import os, sys; sys.path[:] = [*filter(None, sys.path), os.getcwd()]; import runpy; "
        f"{INSTALLED_FIRST}; runpy.run_module('kernelgrid.runner.{module}', run_name='__main__')"
    )
    return ["-c", code]

"""System calls for code that runs beside tests, which may patch `os` or fake the file system."""

import os
from types import SimpleNamespace

# In a namespace, since pyfakefs also replaces functions that a module has imported by name.
real = SimpleNamespace(
    exit=os._exit,
    listdir=os.listdir,
    readlink=os.readlink,
    fstat=os.fstat,
    getpid=os.getpid,
    lseek=os.lseek,
    pread=getattr(os, "pread", None),  # Windows has none, and runs no tests
    write=os.write,
)

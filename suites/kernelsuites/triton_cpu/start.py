"""Importing this switches the plugin on. It goes first in a list of modules to import."""

from kernelsuites.triton_cpu import enable

enable()

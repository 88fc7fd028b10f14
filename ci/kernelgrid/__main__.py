"""Runs the command line for `python -m kernelgrid`."""

from kernelgrid.cli import main

raise SystemExit(main())

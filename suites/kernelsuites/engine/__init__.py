"""The checks on a kernel, for the built-in suites and for users' own kernels alike."""

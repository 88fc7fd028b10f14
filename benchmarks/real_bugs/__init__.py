"""Tries `kernel_test` on real bugs, in the released kernels of other projects."""

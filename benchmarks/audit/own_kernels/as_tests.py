"""Each kernel as a `kernel_test`, for pytest. The wrong ones are meant to fail."""

from benchmarks.audit.own_kernels import KERNELS

globals().update({kernel.test_name: kernel.as_test() for kernel in KERNELS})

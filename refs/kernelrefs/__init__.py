"""What each op computes, and how far from that a kernel may be.

Every op here is plain PyTorch that computes in the dtype of its inputs: float32 inside a matmul
or a reduction, and rounded after each step. So one function is both the reference, on float64
inputs, and the baseline that sets the error budget, on the inputs that the kernel gets.
"""

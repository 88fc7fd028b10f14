"""What the suites share: cases, the checks on a kernel, and timing."""

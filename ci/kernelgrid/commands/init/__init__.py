"""`kernelgrid init`."""

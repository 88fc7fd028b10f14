"""`kernel_test`: from a description of a user's inputs to cases, checks and a shrunk failure."""

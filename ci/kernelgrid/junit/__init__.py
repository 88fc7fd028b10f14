"""Reads JUnit XML: ours whole, and other tools' as far as it can be believed."""

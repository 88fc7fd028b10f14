"""Errors, files and text. Nothing here knows of tests."""

"""Environments that are built on the packages of an existing interpreter."""

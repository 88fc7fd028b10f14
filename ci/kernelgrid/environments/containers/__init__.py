"""Starts a container on this machine, and minds the host from inside one."""

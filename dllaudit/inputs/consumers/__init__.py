"""Paths to a `Consumer`."""

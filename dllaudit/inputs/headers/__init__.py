"""Paths to a `HeaderSet`."""

"""Paths to a `Build`."""

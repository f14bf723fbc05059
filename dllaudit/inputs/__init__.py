"""Paths, folders, wheels and snapshots to a build, or to what a consumer needs."""

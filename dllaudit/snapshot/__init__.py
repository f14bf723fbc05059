"""Snapshots: the JSON form of `exports`, which stands in for the build that it was taken from."""

"""Thin commands that import the rest of the package only when they run."""

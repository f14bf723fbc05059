"""Linker names: what they mean, how to select them, and how two of them differ."""

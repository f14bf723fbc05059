"""The manifest: its schema, and reading and writing it."""

"""Bytes to facts, a module for each file format."""

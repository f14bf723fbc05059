"""Small generators of problems."""

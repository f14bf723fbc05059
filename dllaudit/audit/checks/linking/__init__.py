"""What the errors of a link log mean."""

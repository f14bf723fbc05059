"""Public reports of link failures, rebuilt small."""

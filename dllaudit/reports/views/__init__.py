"""What each command shows: its outcome as a `Document`, and as JSON."""

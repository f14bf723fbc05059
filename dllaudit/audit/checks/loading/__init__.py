"""What keeps a binary from loading."""

"""Facts and needs to results and findings. Nothing here opens a file or prints."""

"""Files on disk and in archives. No member of an archive is written under its own name."""

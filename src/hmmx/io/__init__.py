"""Model files, data readers and result writers."""

"""Other libraries' interfaces, with hmmx doing the work."""

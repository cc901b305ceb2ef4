"""Observations as users give them, turned into checked arrays."""

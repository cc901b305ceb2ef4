"""Continuous time: chains that move at rates, and are seen at any times."""

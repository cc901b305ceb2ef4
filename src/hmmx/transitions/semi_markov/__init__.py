"""Transitions under which the chance of leaving a state depends on the time spent in it."""

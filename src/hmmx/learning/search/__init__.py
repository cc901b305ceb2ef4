"""Fitting from nothing: starting models, and the race among them."""

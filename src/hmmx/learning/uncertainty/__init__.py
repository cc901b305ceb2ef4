"""How well the data determines a fit: errors, intervals, the bootstrap and tests."""

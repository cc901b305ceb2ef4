"""The families' compiled loops. Importing any of them loads Numba, so families do that late."""

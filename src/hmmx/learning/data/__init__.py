"""The data of a fit, wherever it lives."""

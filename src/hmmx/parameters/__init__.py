"""Parameters: how they are read, what constrains them, and the space that a fit searches."""

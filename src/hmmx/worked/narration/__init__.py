"""What is said around the arithmetic of each method."""

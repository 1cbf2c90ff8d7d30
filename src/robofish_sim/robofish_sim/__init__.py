"""The simulated tank."""

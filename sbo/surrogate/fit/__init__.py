"""Ways to tune one dictionary."""

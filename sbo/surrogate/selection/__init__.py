"""The choice among dictionaries."""

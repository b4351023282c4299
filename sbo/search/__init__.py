"""Decides what to evaluate next, from the history alone."""

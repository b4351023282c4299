"""Decides what to evaluate next, from the runs alone."""

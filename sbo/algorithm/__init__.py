"""The search and the evaluations, joined as a pymoo algorithm."""

"""The search of the models within one step: screening, a pymoo algorithm, and a local polish."""

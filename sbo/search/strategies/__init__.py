"""One kind of step in each module: `propose(situation, turn)` returns rows of X, or none to pass."""

"""The regressors of the two papers, as published."""

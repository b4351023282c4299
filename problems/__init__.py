"""Test functions and engineering problems with known optima. They are not part of the installed package."""

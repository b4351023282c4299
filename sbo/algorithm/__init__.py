"""The search and the evaluations, joined as a pymoo algorithm."""

from sbo.algorithm.adapter import SBO
from sbo.algorithm.result import SBOResult

__all__ = ["SBO", "SBOResult"]

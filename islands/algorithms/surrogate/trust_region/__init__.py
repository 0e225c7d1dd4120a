"""A model-based trust-region method for costly, imprecise evaluators. docs/simulators.md describes it."""

from islands.algorithms.surrogate.trust_region.member import SHORT_BUDGET, TrustRegion

__all__ = ["SHORT_BUDGET", "TrustRegion"]

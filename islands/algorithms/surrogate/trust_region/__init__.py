"""A model-based trust-region method for costly, imprecise evaluators. docs/simulators.md describes it."""

from islands.algorithms.surrogate.trust_region.member import LONG_RUN, TrustRegion

__all__ = ["LONG_RUN", "TrustRegion"]

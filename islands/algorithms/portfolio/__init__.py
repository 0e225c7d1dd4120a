"""Runs several methods side by side on one record."""

from islands.algorithms.portfolio.members import Member
from islands.algorithms.portfolio.portfolio import Portfolio, PortfolioState

__all__ = ["Member", "Portfolio", "PortfolioState"]

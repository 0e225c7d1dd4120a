"""Runs users' code. Nothing here imports Numba, so that child processes start quickly."""

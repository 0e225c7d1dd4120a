"""Operators that turn each pair of parents into two children."""

"""Operators that change children in place."""

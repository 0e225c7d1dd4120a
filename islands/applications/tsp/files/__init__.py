"""Readers of the files that hold cities."""

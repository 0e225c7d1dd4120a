"""Operators that choose parents inside one island."""

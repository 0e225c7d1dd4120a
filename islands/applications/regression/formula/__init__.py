"""Formulas as data: their normal form, its simplification, and its text."""

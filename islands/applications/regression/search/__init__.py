"""The search for formulas."""

"""Shares the workers among jobs, and stores what comes back."""

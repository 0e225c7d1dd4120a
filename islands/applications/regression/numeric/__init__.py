"""Kernels over flat formulas: values, derivatives, fitting, pruning and bounds."""

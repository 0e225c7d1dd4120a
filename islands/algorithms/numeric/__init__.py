"""Methods for one objective over reals and integers."""

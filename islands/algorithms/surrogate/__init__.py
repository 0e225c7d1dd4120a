"""Methods that choose candidates on models of the results."""

"""What is being solved: the contract, and a problem made of the user's own variables and formulas."""

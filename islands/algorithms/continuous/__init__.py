"""Small resumable searchers for real and whole numbers, and the portfolio that runs them."""

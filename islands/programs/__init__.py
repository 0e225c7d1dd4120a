"""Trees and machines as an evaluator gets them. Only NumPy is imported, since children unpickle them."""

"""Methods that improve solutions by small changes: simulated annealing, GOMEA and basin hopping."""

"""Several objectives: who survives, and what `auto` adds to nsga2."""

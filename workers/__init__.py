"""Everything Ray: starting and joining nodes, and the pool of worker actors."""

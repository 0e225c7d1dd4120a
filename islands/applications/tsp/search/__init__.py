"""The search for short tours: what `auto` stands for on this problem."""

"""What `auto` does with bits, choices and permutations, alone or mixed with numbers. docs/discrete.md says why."""

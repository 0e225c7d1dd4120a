"""Child processes that end with their owner, and the end of a whole tree of them. It imports nothing slow."""

"""What every other package builds on: arrays, populations, random streams, serialization and limits."""

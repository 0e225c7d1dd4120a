"""The Python client of a service."""

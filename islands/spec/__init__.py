"""The shape of a job, as pydantic models."""

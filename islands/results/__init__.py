"""What a job has found, and how it is shown."""

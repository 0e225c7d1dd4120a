"""What runs beside the user's code, in the child process. Nothing here imports pydantic."""

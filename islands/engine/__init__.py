"""Drives a job: the same code in this process and under the service."""

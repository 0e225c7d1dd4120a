"""The controller: HTTP routes, job store, scheduler, command line and dashboard."""

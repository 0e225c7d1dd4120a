"""Ready-made problems, each with its own solver."""

from islands.applications.base import Application
from islands.core.registry import Registry

APPLICATIONS: Registry[Application] = Registry(
    "problem",
    tsp="islands.applications.tsp:APPLICATION",
    regression="islands.applications.regression:APPLICATION",
)

"""Figures for Prometheus."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from service.controller import Controller
from service.store.database import DiskFull


class _Figures(Collector):
    def __init__(self, controller: Controller) -> None:
        self._controller = controller

    def collect(self) -> Iterator[Metric]:
        cache = self._controller.cache
        jobs = GaugeMetricFamily("islands_jobs", "Stored jobs.", labels=["state"])
        for state, count in self._controller.store.jobs.counts().items():
            jobs.add_metric([state], count)
        yield jobs
        yield GaugeMetricFamily("islands_workers", "Workers that have joined.", cache.workers["total"])
        yield GaugeMetricFamily("islands_workers_busy", "Workers with a task.", cache.workers["busy"])
        yield GaugeMetricFamily(
            "islands_disk_full", "1 while a full disk holds jobs up.", cache.stalled == str(DiskFull())
        )
        yield CounterMetricFamily("islands_evaluations", "Candidates scored since the start.", cache.evaluations)
        yield CounterMetricFamily("islands_tasks_lost", "Tasks lost with their workers.", cache.tasks_lost)


def registry_for(controller: Controller) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_Figures(controller))
    ProcessCollector(registry=registry)
    return registry

"""Counts and timings for Prometheus. No label holds anything that a client wrote."""

import functools
import os
from typing import Any

import prometheus_client as prometheus
from prometheus_client.multiprocess import MultiProcessCollector

CONTENT_TYPE = prometheus.CONTENT_TYPE_LATEST

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = prometheus.CollectorRegistry()
        shared: dict[str, Any] = {"namespace": "hedgerow", "registry": registry}
        requests = prometheus.Counter("requests", "Requests.", ["route", "status"], **shared)
        seconds = prometheus.Histogram(
            "request_seconds", "Time to answer.", ["route"], buckets=_SECONDS, **shared
        )
        self._requests = functools.cache(requests.labels)
        self._seconds = functools.cache(seconds.labels)
        self.rows = prometheus.Counter("rows", "Rows answered.", **shared)
        self.reloads = prometheus.Counter("reloads", "New model files.", ["result"], **shared)
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:  # where every worker keeps its counts
            self._registry = prometheus.CollectorRegistry()
            MultiProcessCollector(self._registry)  # type: ignore[no-untyped-call]

    def count(self, route: str, status: int, seconds: float) -> None:
        self._requests(route, status).inc()
        self._seconds(route).observe(seconds)

    def text(self) -> bytes:
        return prometheus.generate_latest(self._registry)

"""What `GET /metrics` reports. Every label's values are the server's own, never a client's."""

import os

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)


class Metrics:
    def __init__(self) -> None:
        own = CollectorRegistry()
        self.requests = Counter("whyfit_requests", "Requests answered.", ["route", "status"], registry=own)
        self.seconds = Histogram("whyfit_request_seconds", "Time to answer.", ["route"], registry=own, buckets=_SECONDS)
        self.rows = Counter("whyfit_rows", "Rows answered.", ["route", "version"], registry=own)
        self.warnings = Counter("whyfit_warnings", "Warnings in answers.", registry=own)
        self.load_failures = Counter("whyfit_load_failures", "Live versions that did not load.", registry=own)
        self.log_failures = Counter("whyfit_log_failures", "Requests that could not be logged.", registry=own)
        if folder := os.environ.get("PROMETHEUS_MULTIPROC_DIR"):  # where each worker keeps its counts
            MultiProcessCollector(own := CollectorRegistry(), folder)  # type: ignore[no-untyped-call]
        else:
            ProcessCollector(registry=own)
        self._registry = own

    def text(self) -> bytes:
        return generate_latest(self._registry)

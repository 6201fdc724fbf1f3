"""How much a sync has done, and how far behind it is."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from tamis.connectors.mysql.events import Change, Event, SnapshotStart
from tamis.errors import IllegalArgumentError


@dataclass
class Figures:
    rows_read: int = 0
    changes: int = 0
    snapshots: int = 0
    as_of: float = field(default_factory=time.time)

    def count(self, event: Event) -> None:
        if not isinstance(event, Change):
            self.snapshots += isinstance(event, SnapshotStart)
        elif event.action == "read":
            self.rows_read += 1
        else:
            self.changes += 1

    @property
    def lag(self) -> float:
        """In seconds. It keeps growing while either server is away."""
        return max(0.0, time.time() - self.as_of)


def export(figures: Figures, address: str) -> int:
    """Serves them to Prometheus from now on, and returns the port."""

    class Exporter(Collector):
        def collect(self) -> Iterator[Metric]:
            yield GaugeMetricFamily("tamis_sync_lag_seconds", "How far the sync is behind the database.", figures.lag)
            yield CounterMetricFamily("tamis_sync_rows_read", "Rows read in snapshots.", figures.rows_read)
            yield CounterMetricFamily("tamis_sync_changes", "Row changes read from the binlog.", figures.changes)
            yield CounterMetricFamily("tamis_sync_snapshots", "Snapshots begun.", figures.snapshots)

    registry = CollectorRegistry()
    registry.register(Exporter())
    host, _, port = address.rpartition(":")
    try:
        server, _ = start_http_server(int(port), host.strip("[]") or "127.0.0.1", registry)
    except (OSError, ValueError, OverflowError) as error:
        raise IllegalArgumentError(f"cannot serve metrics at [{address}]: {error}") from None
    return server.server_port

"""A run's figures as Ray metrics, which Prometheus has as `ray_rolecast_NAME`."""

from collections.abc import Iterable

from ray.util.metrics import Gauge

from ..engine.progress import Metric


class RayMetrics:
    """A gauge for each name, made when it is first recorded."""

    def __init__(self) -> None:
        self._gauges: dict[str, Gauge] = {}

    def record(self, metrics: Iterable[Metric]) -> None:
        """Set each gauge to its present value."""
        for name, tags, value in metrics:
            if name not in self._gauges:
                description = f"{name.replace('_', ' ').capitalize()}, as in `rolecast status`"
                self._gauges[name] = Gauge(f"rolecast_{name}", description, tuple(tags))
            self._gauges[name].set(value, tags)

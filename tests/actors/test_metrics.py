"""A run's figures as Ray's gauges."""

from ray.util.metrics import Gauge

from rolecast.actors.metrics import RayMetrics
from rolecast.engine.progress import Metric


def test_each_figure_sets_the_gauge_of_its_name_with_its_tags(ray_cluster, monkeypatch):
    recorded = []
    real_set = Gauge.set

    def record(gauge, value, tags):
        real_set(gauge, value, tags)
        recorded.append((gauge.info["name"], tags, value))

    monkeypatch.setattr(Gauge, "set", record)
    RayMetrics().record(Metric("samples", {"recipe": name}, 3) for name in ("chats", "scenes"))
    assert recorded == [
        ("rolecast_samples", {"recipe": "chats"}, 3),
        ("rolecast_samples", {"recipe": "scenes"}, 3),
    ]

"""The figures at /metrics."""

from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any

from aia._base.extras import require
from aia.server.messages import Reply

_BUCKETS = (0.001, 0.002, 0.003, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_HEADERS = ((b"content-type", b"text/plain; charset=utf-8; version=0.0.4"),)


def import_prometheus() -> ModuleType:
    """Return the client library. Its import is slow, so ``aia serve`` does that while the model loads."""
    return require("prometheus_client", "server")


class Metrics:
    """The metrics of one service. Each has a registry of its own, so that several apps can be mounted."""

    def __init__(self) -> None:
        prometheus = import_prometheus()
        registry = prometheus.CollectorRegistry()
        self._registry = registry
        self._model = prometheus.Info("aia_model", "The model that answers.", registry=registry)
        requests = prometheus.Counter(
            "aia_requests", "Requests answered.", ["path", "status"], registry=registry
        )
        images = prometheus.Counter(
            "aia_images", "Images, by their own status.", ["status"], registry=registry
        )
        reloads = prometheus.Counter(
            "aia_reloads", "Attempts to swap the model.", ["result"], registry=registry
        )
        self.seconds = prometheus.Histogram(
            "aia_annotate_seconds",
            "From the headers to the reply, for requests that succeeded.",
            buckets=_BUCKETS,
            registry=registry,
        )
        # Looking up a counter by its labels takes longer than counting.
        self.requests = cache(requests.labels)
        self.images = cache(images.labels)
        # A counter is listed once it has been looked up. Prometheus needs its 0 to see the first increase.
        self.reloads_done = reloads.labels("done")
        self.reloads_failed = reloads.labels("failed")
        self.requests("/annotate", 200)
        self.requests("/embed", 200)
        self.images(200)

    def add_gauge(self, name: str, meaning: str, read: Callable[[], float]) -> None:
        """Add a figure that is read whenever the metrics are asked for."""
        import_prometheus().Gauge(name, meaning, registry=self._registry).set_function(read)

    def reply(self, model_info: dict[str, Any]) -> Reply:
        """Return all figures, in the text format of Prometheus."""
        self._model.info({name: model_info[name] or "" for name in ("fingerprint", "preset", "method")})
        return Reply(200, import_prometheus().generate_latest(self._registry), _HEADERS)

"""The figures at /metrics. Each app has a registry of its own, so that several can be mounted."""

from collections.abc import Callable
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, generate_latest

from aia.annotator import Annotator
from aia.server.messages import Reply

_BUCKETS = (0.001, 0.002, 0.003, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class Metrics:
    def __init__(self, model: Callable[[], Annotator]) -> None:
        self._registry = registry = CollectorRegistry()
        self._model, self._about = model, Info("aia_model", "The model that answers.", registry=registry)
        requests = Counter("aia_requests", "Requests answered.", ["path", "status"], registry=registry)
        images = Counter("aia_images", "Images, by their own status.", ["status"], registry=registry)
        self.requests, self.images = cache(requests.labels), cache(images.labels)
        self.reloads = Counter("aia_reloads", "Attempts to swap the model.", ["result"], registry=registry)
        self.seconds = Histogram(
            "aia_annotate_seconds",
            "From the headers to the reply, for requests that succeeded.",
            buckets=_BUCKETS,
            registry=registry,
        )

    def watch(self, name: str, meaning: str, read: Callable[[], float]) -> None:
        Gauge(name, meaning, registry=self._registry).set_function(read)

    def reply(self) -> Reply:
        model = self._model()
        self._about.info(
            {"fingerprint": model.fingerprint or "", "preset": model.preset, "method": model.method}
        )
        return Reply(
            200,
            generate_latest(self._registry),
            ((b"content-type", b"text/plain; charset=utf-8; version=0.0.4"),),
        )

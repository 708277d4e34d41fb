"""Phrases as vectors that compare with a network's embeddings of pictures."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xxhash

from aia._base.arrays import Array
from aia._base.workers import Workers
from aia.io.vector_cache import VectorCache, Vectors
from aia.pretrained.built import File
from aia.pretrained.networks import SIGLIP2_TEXT
from aia.pretrained.runtime import open_session
from aia.pretrained.text_models import TextModel


class TextTower(NamedTuple):
    model: TextModel
    folder: str | None = None  # where its weights were, if not on the hub

    def files(self) -> list[File]:
        return [part.file(self.folder) for part in self.model.parts()]

    def embeddings(self, texts: Sequence[str], workers: Workers, use_cache: bool) -> Array:
        """Return a row for each text. The tower is loaded only if the cache lacks one."""
        digests = {text: xxhash.xxh3_128_digest(text.encode()) for text in texts}
        with VectorCache(self.model.graph.key, enabled=use_cache) as cache:
            known = cache.by_digest(list(digests.values()))
            missing = [text for text, digest in digests.items() if digest not in known]
            for text, vector in zip(missing, self._run(missing, workers), strict=True):
                known[digests[text]] = Vectors.rounded(vector)
                cache.put_content(digests[text], known[digests[text]])
        return np.array([known[digests[text]].vector for text in texts], np.float32)

    def _run(self, texts: Sequence[str], workers: Workers) -> list[Array]:
        if not texts:
            return []
        inputs = self.model.inputs(texts, self.folder)  # first, so that the tokenizer is gone again
        session = open_session(self.model.graph.file(self.folder).content)

        def embed(tokens: Array) -> Array:
            return session.run(None, {"input": tokens})[0]

        vectors = workers.map(embed, inputs)
        return list(workers.track(vectors, "Reading words", len(texts)))


DEFAULT_TOWER = TextTower(SIGLIP2_TEXT)

"""Phrases as vectors that compare with a network's embeddings of pictures."""

import re
from collections.abc import Sequence
from importlib.resources import files
from typing import NamedTuple

import numpy as np
import xxhash

from aia._base.arrays import Array, unit
from aia._base.workers import Workers
from aia.io.vector_cache import VectorCache, Vectors
from aia.pretrained.built import File
from aia.pretrained.networks import SIGLIP_TEXT
from aia.pretrained.runtime import open_session
from aia.pretrained.text_models import TextModel

WORDINGS = "{}", "a photo of {}"
NEUTRAL_STEP = 5  # this part of the starter words shows what all everyday phrases share
MOST_LETTERS = 1000  # far more than the tokens hold


def starter_words() -> list[str]:
    """List a few hundred everyday scenes, things and activities, for the `words` of an `Annotator`.

    Returns
    -------
    list of str

    Examples
    --------
    >>> import aia
    >>> "beach" in aia.starter_words()
    True
    """
    text = files("aia.pretrained").joinpath("starter_words.txt").read_text("utf-8")
    lines = [line for line in text.splitlines() if line and not line.startswith("#")]
    return [word.strip() for line in lines for word in line.split(",")]


def phrase_of(keyword: str) -> str:
    """Put a hierarchy's last level in words. The tokenizer would drop marks, and join their neighbours."""
    level = keyword.strip("| ").rpartition("|")[2][:MOST_LETTERS]
    return re.sub(r"[-_/,.:;+&<>\ud800-\udfff]+", " ", level).strip().lower()


class TextTower(NamedTuple):
    model: TextModel
    folder: str | None = None  # where its weights were, if not on the hub

    def files(self) -> list[File]:
        return [part.file(self.folder) for part in self.model.parts()]

    def directions(self, keywords: Sequence[str], workers: Workers, use_cache: bool) -> Array:
        """Return what sets each keyword apart from everyday words at large, as (keywords, values)."""
        phrases = [*map(phrase_of, keywords), *starter_words()[::NEUTRAL_STEP]]
        texts = [wording.format(phrase) for phrase in phrases for wording in WORDINGS]
        by_wording = self.embeddings(texts, workers, use_cache).reshape(len(phrases), len(WORDINGS), -1)
        own, neutral = np.split(unit(by_wording.sum(1)), [len(keywords)])
        return own - neutral.mean(0)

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


DEFAULT_TOWER = TextTower(SIGLIP_TEXT)

"""Phrases as vectors that compare with SigLIP's embeddings of pictures."""

import re
from collections.abc import Sequence
from importlib.resources import files

import numpy as np
import xxhash

from aia._base.arrays import Array, unit
from aia._base.extras import require
from aia._base.workers import Workers
from aia.io.vector_cache import VectorCache
from aia.pretrained.networks import TEXT_TOWER, TOKENIZER
from aia.pretrained.published import TOKENS
from aia.pretrained.runtime import open_session

WORDINGS = "{}", "a photo of {}"
PADDING = 1  # the token, which also ends a text
NEUTRAL_STEP = 5  # this part of the starter words shows what all everyday phrases share
MOST_LETTERS = 1000  # far more than the tokens hold


def starter_words() -> list[str]:
    """A few hundred everyday scenes, things and activities, for the `words` of an `Annotator`.

    Examples
    --------
    >>> import aia
    >>> "beach" in aia.starter_words()
    True
    """
    lines = files("aia.pretrained").joinpath("starter_words.txt").read_text("utf-8").splitlines()
    return [word.strip() for line in lines if line and line[0] != "#" for word in line.split(",")]


def directions(keywords: Sequence[str], workers: Workers, folder: str | None, cached: bool) -> Array:
    """(keywords, values): what sets each apart from everyday words at large. See `Built` for `folder`."""
    phrases = [*map(phrase_of, keywords), *starter_words()[::NEUTRAL_STEP]]
    texts = [wording.format(phrase) for phrase in phrases for wording in WORDINGS]
    vectors = unit(embeddings(texts, workers, folder, cached).reshape(len(phrases), len(WORDINGS), -1).sum(1))
    return vectors[: len(keywords)] - vectors[len(keywords) :].mean(0)


def phrase_of(keyword: str) -> str:
    """A hierarchy's last level, in words. The tokenizer would drop these marks, and join their neighbours."""
    level = keyword.strip("| ").rpartition("|")[2][:MOST_LETTERS]
    return re.sub(r"[-_/,.:;+&\ud800-\udfff]+", " ", level).strip().lower()


def tokens_of(texts: Sequence[str], folder: str | None) -> list[Array]:
    tokenizer = require("tokenizers", "accurate").Tokenizer.from_str(TOKENIZER.file(folder).content.decode())
    if hasattr(tokenizer, "compile"):  # from tokenizers 1.0, which transformers does not allow yet
        tokenizer = tokenizer.compile()
    cut = (list(tokenizer.encode(text).ids)[: TOKENS - 1] for text in texts)
    return [np.array(ids + [PADDING] * (TOKENS - len(ids)), np.int64) for ids in cut]


def embeddings(texts: Sequence[str], workers: Workers, folder: str | None, cached: bool) -> Array:
    """The text tower is loaded only if the cache lacks one."""
    keys = {text: xxhash.xxh3_128_digest(text.encode()) for text in texts}
    with VectorCache(TEXT_TOWER.key if cached else None) as cache:
        found = {text: vector for text, key in keys.items() if (vector := cache.get(key)) is not None}
        if missing := [text for text in keys if text not in found]:
            tower = open_session(TEXT_TOWER.file(folder).content)
            tokens = tokens_of(missing, folder)
            vectors = workers.map(lambda each: tower.run(None, {"input": each})[0], tokens, "Reading words")
            for text, vector in zip(missing, vectors, strict=True):
                found[text] = cache.put(keys[text], vector)
    return np.array([found[text] for text in texts], np.float32)

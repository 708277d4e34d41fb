"""The text towers: their files, and what their graphs are given for a text."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from aia._base.arrays import Array
from aia._base.extras import require
from aia.pretrained.built import Built, BuiltGraph, BuiltTokenizer, BuiltTokenTable
from aia.pretrained.published import TOKENS

END = 1  # the token that ends a text


@dataclass(frozen=True)
class TextModel(ABC):
    padding: ClassVar[int]  # the token
    graph: BuiltGraph
    tokenizer: BuiltTokenizer

    def parts(self) -> list[Built]:
        return [self.graph, self.tokenizer]

    @abstractmethod
    def inputs(self, texts: Sequence[str], folder: str | None) -> Iterator[Array]:
        """Yield what the graph is given for each text. `folder` is that of `Built.open`."""

    def tokens(self, texts: Sequence[str], folder: str | None) -> list[Array]:
        definition = self.tokenizer.file(folder).content.decode()
        tokenizer = require("tokenizers", "accurate").Tokenizer.from_str(definition)
        if hasattr(tokenizer, "compile"):  # from tokenizers 1.0, which transformers does not allow yet
            tokenizer = tokenizer.compile()
        return [self._padded(list(tokenizer.encode(text).ids)) for text in texts]

    def _padded(self, ids: list[int]) -> Array:
        words = ids[: ids.index(END)][: TOKENS - 1]
        padding = [self.padding] * (TOKENS - 1 - len(words))
        return np.array([*words, END, *padding], np.int64)


@dataclass(frozen=True)
class EnglishText(TextModel):
    """SigLIP's tower, whose graph holds the table of its tokens."""

    padding = END

    def inputs(self, texts: Sequence[str], folder: str | None) -> Iterator[Array]:
        return iter(self.tokens(texts, folder))


@dataclass(frozen=True)
class MultilingualText(TextModel):
    """SigLIP 2's tower. Its table has eight times as many tokens, so only the rows in use are read."""

    padding = 0
    table: BuiltTokenTable

    def parts(self) -> list[Built]:
        return [*super().parts(), self.table]

    def inputs(self, texts: Sequence[str], folder: str | None) -> Iterator[Array]:
        tokens = self.tokens(texts, folder)
        rows = self.table.rows(np.unique(tokens).tolist(), folder)
        return (np.array([rows[token] for token in text.tolist()]) for text in tokens)

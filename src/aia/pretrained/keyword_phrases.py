"""The phrase by which a keyword is given to a network."""

import re

MOST_LETTERS = 1000  # far more than the tokens hold


def phrase_of(keyword: str) -> str:
    """Put a hierarchy's last level in words. The tokenizer would drop marks, and join their neighbours."""
    level = keyword.strip("| ").rpartition("|")[2][:MOST_LETTERS]
    return re.sub(r"[-_/,.:;+&<>\ud800-\udfff]+", " ", level).strip().lower()

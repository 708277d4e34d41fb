"""The list of keywords that the page opens with."""

from typing import Any

import numpy as np

from aia._base.keywords import DEFAULT_CONFIDENCE
from aia._base.words import fold
from aia.annotator import Annotator
from aia.report.training import REASONS
from aia.review.marks import Marks
from aia.review.photos import Entries, Photos
from aia.review.teaching import Teaching, figures_of
from aia.training.held_back import FEW_ANSWERS
from aia.xmp.changes import Verdict

_NOT_LEARNED = "not in the model yet"


def keyword_rows(model: Annotator, photos: Photos, marks: Marks) -> list[dict[str, Any]]:
    """Give each keyword of the model or the library the figures of `Teaching`, and why it is held back."""
    likely = photos.entries.scores >= DEFAULT_CONFIDENCE
    entries = Entries(*(field[likely] for field in photos.entries))
    order = np.argsort(entries.words, kind="stable")
    starts = np.searchsorted(entries.words[order], np.arange(1, photos.words))
    by_column = np.split(order, starts)
    columns = {fold(word): column for column, word in enumerate(model.vocabulary)}
    rows = []
    for key, keyword in marks.spellings_with(model.vocabulary).items():
        verdicts = marks.verdicts(key)
        kinds = list(verdicts.values())
        if not (kinds or key in columns):
            continue
        reason = REASONS.get(model.quality["held_back"].get(keyword), "") if key in columns else _NOT_LEARNED
        if Verdict.YES in kinds or Verdict.NO in kinds:
            figures = Teaching(keyword, model, photos, marks, hint=None).figures()
            reason = "" if figures["may_spread"] else REASONS[FEW_ANSWERS]
        else:
            places = order[:0] if reason else by_column[columns[key]]
            undecided = ~np.isin(entries.photos[places], list(verdicts))
            figures = figures_of(entries.scores[places][undecided], kinds)
        rows.append({"keyword": keyword, "held_back": reason, **figures})
    return rows

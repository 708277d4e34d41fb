"""The list of keywords that the page opens with."""

from typing import Any

import numpy as np

from aia._base.keywords import DEFAULT_CONFIDENCE
from aia._base.words import fold
from aia.annotator import Annotator
from aia.report.training import REASONS
from aia.review.marks import Marks
from aia.review.photos import Photos
from aia.review.teaching import Teaching
from aia.training.held_back import FEW_ANSWERS
from aia.xmp.changes import Verdict

_NOT_LEARNED = "not in the model yet"


def keyword_rows(model: Annotator, photos: Photos, marks: Marks) -> list[dict[str, Any]]:
    """Give each keyword of the model or the library the figures of `Teaching`, and why it is held back."""
    likely = photos.entries.scores >= DEFAULT_CONFIDENCE
    entries = [field[likely] for field in photos.entries]
    order = np.argsort(entries[1], kind="stable")
    starts = np.searchsorted(entries[1][order], np.arange(1, photos.words))
    by_column = np.split(order, starts)
    columns = {fold(word): column for column, word in enumerate(model.vocabulary)}
    rows = []
    for key, keyword in (marks.spellings | {fold(word): word for word in model.vocabulary}).items():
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
            chances = entries[2][places][~np.isin(entries[0][places], list(verdicts))]
            sure = float(chances.mean()) if len(chances) else None
            figures = {
                "photos": len(chances),
                "sure": sure,
                "given": kinds.count(Verdict.GIVEN),
                "yes": 0,
                "no": 0,
            }
        rows.append({"keyword": keyword, "held_back": reason, **figures})
    return rows

"""Joins what a keyword's examples say with what its text says, as far as they bear that out."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aia._base.arrays import Array
from aia._base.saved import Stage
from aia._numerics.logistic import fit_logistic, sigmoid
from aia.training.calibration import single_example_offsets
from aia.training.evidence import Evidence, per_group
from aia.training.held_out import PRIOR_WEIGHT, HeldOut, sample_of

# A lead is the number of deviations by which the text puts an example above the other photos.
FULL_TRUST = 3  # the lead at which the text is believed whole
EXPECTED_LEAD = 2.5  # counts as one more example
FEW = 3  # examples, at which the text's extra weight has halved
PRIOR = 0.9, 0.5, -0.05, -2.0, 0.8, -1.2, 0.2  # fitted on parts of VOC and Corel5K, some with wrong texts
# Where the text fits, a word with one example is no serial number, so only this much of the doubt remains.
LOWEST_OFFSET = -1


@dataclass(frozen=True, eq=False)
class Blend(Stage):
    """One logistic regression for all words. For each it comes to a weight of either kind, and an offset."""

    kind = "blend"
    example_weights: Array
    text_weights: Array
    offsets: Array

    def __call__(self, chances: Array, text: Array) -> Array:
        """`text` holds log odds."""
        return sigmoid(self.example_weights * _log_odds(chances) + self.text_weights * text + self.offsets)


class Blended(NamedTuple):
    blend: Blend
    chances: Array  # of the held-out images


class Record(NamedTuple):
    """How the text has done on a word's examples. The fields are by word, or by image and word."""

    usual: Array  # its log odds on photos without the word
    lead: Array  # summed over the examples
    examples: Array


def fit_blend(held_out: HeldOut, text: Array, evidence: Evidence, seed: int) -> Blended:
    """`held_out` has the chances from the examples, and `text` the log odds from the text."""
    record, held_out_record = _records(held_out, text)
    from_examples = _log_odds(held_out.scores)
    coefficients = np.array(PRIOR)
    counted = held_out.known & evidence.learnable
    if (held_out.present & counted).any():
        highest = sigmoid(np.maximum(from_examples, text))
        chosen, weights = sample_of(highest, held_out.present, counted, seed)
        chosen_record = Record(*(field[chosen] for field in held_out_record))
        design = np.column_stack(_inputs(from_examples[chosen], text[chosen], chosen_record))
        present = held_out.present[chosen]
        coefficients = fit_logistic(design, present, weights, coefficients, PRIOR_WEIGHT / present.sum())

    # The regression is linear in both log odds, so three points give each word's weights.
    zero = np.array(0)
    one = np.array(1)
    intercepts = _joined(coefficients, zero, zero, record)
    example_weights = _joined(coefficients, one, zero, record) - intercepts
    text_weights = _joined(coefficients, zero, one, record) - intercepts
    chances = sigmoid(_joined(coefficients, from_examples, text, held_out_record))
    offsets = np.maximum(single_example_offsets(chances, evidence), LOWEST_OFFSET)
    blend = Blend(example_weights, text_weights, intercepts + offsets)
    return Blended(blend, sigmoid(_log_odds(chances) + offsets))


def _records(held_out: HeldOut, text: Array) -> tuple[Record, Record]:
    """Return the record of each word, and for each image the record without that image's own group."""
    absent = held_out.known & ~held_out.present
    counterexamples = np.maximum(absent.sum(0), 1)
    usual = (text * absent).sum(0) / counterexamples
    spread = np.sqrt(((text - usual) ** 2 * absent).sum(0) / counterexamples + 0.1)
    groups = held_out.numbered_scenes()
    photos = per_group(groups, held_out.present.astype(np.float32))
    leads = per_group(groups, (text - usual) / spread * held_out.present) / np.maximum(photos, 1)
    examples = np.minimum(photos, 1)
    whole = Record(usual, leads.sum(0), examples.sum(0))
    without_own = Record(
        usual=np.broadcast_to(usual, text.shape),
        lead=whole.lead - leads[groups],
        examples=whole.examples - examples[groups],
    )
    return whole, without_own


def _inputs(from_examples: Array, from_text: Array, record: Record) -> list[Array]:
    mean_lead = (record.lead + EXPECTED_LEAD) / (record.examples + 1)
    trust = np.clip(mean_lead / FULL_TRUST, 0, 1)
    extra = trust * FEW / (record.examples + FEW)
    return [
        from_examples,
        trust * (from_text - record.usual),
        trust * from_examples,
        trust,
        extra * (from_text - from_examples),
        extra,
    ]


def _joined(coefficients: Array, from_examples: Array, from_text: Array, record: Record) -> Array:
    *weights, total = coefficients
    for weight, term in zip(weights, _inputs(from_examples, from_text, record), strict=True):
        total = total + weight * term
    return total


def _log_odds(chances: Array) -> Array:
    inside = chances.clip(1e-12, 1 - 1e-12)
    return (np.log(inside) - np.log1p(-inside)).astype(np.float32)

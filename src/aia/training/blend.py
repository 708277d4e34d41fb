"""Joins what a keyword's examples say with what its text says, as far as they bear that out."""

import numpy as np

from aia._base.arrays import Array
from aia._base.saved import Saved
from aia._numerics.logistic import fit_logistic, sigmoid
from aia.training.evidence import per_group
from aia.training.trial import PRIOR_WEIGHT, Trial, sample_of

# Deviations by which the text puts a keyword's examples above the other photos.
FULL_TRUST, EXPECTED = 3, 2.5  # the second counts as one more example
FEW = 3  # examples, at which the text's extra weight has halved
PRIOR = 0.9, 0.5, -0.05, -2.0, 0.8, -1.2, 0.2  # fitted on parts of VOC and Corel5K, some with wrong texts


class Blend(Saved):
    """One logistic regression for all words. For each it comes to a weight of either kind, and an offset."""

    factors_ = np.zeros((3, 0))
    saved = {"factors": "factors_"}

    def fit(self, trial: Trial, chances: Array, counted: Array, seed: int) -> Array:
        """Returns left-out chances: a photo's own group has no say in how far the text is trusted there."""
        assert trial.text is not None
        absent = trial.known & ~trial.present
        others = np.maximum(absent.sum(0), 1)
        usual = (trial.text * absent).sum(0) / others
        spread = np.sqrt(((trial.text - usual) ** 2 * absent).sum(0) / others + 0.1)
        groups = np.unique(trial.groups, return_inverse=True)[1]
        examples = per_group(groups, trial.present.astype(np.float32))
        leads = per_group(groups, (trial.text - usual) / spread * trial.present) / np.maximum(examples, 1)
        examples = np.minimum(examples, 1)
        left_out = leads.sum(0) - leads[groups], examples.sum(0) - examples[groups]
        coefficients, from_examples = np.array(PRIOR), _log_odds(chances)
        if (trial.present & counted).any():
            chosen, weights = sample_of(
                sigmoid(np.maximum(from_examples, trial.text)), trial.present, counted, seed
            )
            columns = from_examples, trial.text, np.broadcast_to(usual, chances.shape), *left_out
            design = np.column_stack(_inputs(*(column[chosen] for column in columns)))
            penalty = PRIOR_WEIGHT / trial.present[chosen].sum()
            coefficients = fit_logistic(design, trial.present[chosen], weights, coefficients, penalty)

        def joined(*arguments: Array | float) -> Array:
            terms = (weight * term for weight, term in zip(coefficients, _inputs(*arguments), strict=False))
            return sum(terms, coefficients[-1])

        words = usual, leads.sum(0), examples.sum(0)
        offsets = joined(0, 0, *words)
        self.factors_ = np.array([joined(1, 0, *words) - offsets, joined(0, 1, *words) - offsets, offsets])
        return sigmoid(joined(from_examples, trial.text, usual, *left_out))

    def shift(self, chances: Array, offsets: Array) -> Array:
        """Add to each word's log odds: from now on, and in these chances."""
        self.factors_[2] += offsets
        return sigmoid(_log_odds(chances) + offsets)

    def __call__(self, chances: Array, text: Array) -> Array:
        return sigmoid(self.factors_[0] * _log_odds(chances) + self.factors_[1] * text + self.factors_[2])


def _inputs(*arguments: Array | float) -> list[Array]:
    from_examples, from_text, usual, lead, examples = map(np.asarray, arguments)
    trust = np.clip((lead + EXPECTED) / (examples + 1) / FULL_TRUST, 0, 1)
    extra = trust * FEW / (examples + FEW)
    return [
        from_examples,
        trust * (from_text - usual),
        trust * from_examples,
        trust,
        extra * (from_text - from_examples),
        extra,
    ]


def _log_odds(chances: Array) -> Array:
    inside = chances.clip(1e-12, 1 - 1e-12)
    return (np.log(inside) - np.log1p(-inside)).astype(np.float32)

"""Fit the calibration of the starter words, and write the file that aia ships.

It first prints the figures of a cross-validation, by which the constants below were chosen.
"""

from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

import aia
from aia._base.arrays import Array, unit
from aia._base.keywords import DEFAULT_CONFIDENCE
from aia._base.workers import Workers
from aia._numerics.logistic import fit_logistic
from aia.features.extractor import Reading
from aia.presets import Settings
from aia.pretrained.phrases import DEFAULT_TOWER
from aia.pretrained.starter import kinds_of
from aia.pretrained.starter_calibration import FILE, StarterCalibration
from aia.training.everyday import rivals_lead, starter_rivals
from bench.labelled import (
    BACKGROUND,
    Labelled,
    columns_of,
    drawn_pages,
    fitting_photos,
    joined,
    public_keywords,
)

TARGET = Path(__file__).parent.parent / "src/aia/pretrained" / FILE
PRIMATES = [
    "monkey",
    "ape",
    "gorilla",
    "chimpanzee",
    "orangutan",
    "baboon",
    "macaque",
    "primate",
    "gibbon",
    "bonobo",
]
OFFSET_DEVIATION = 1.5  # of the prior on a word's own offset
PROBE_DEVIATION = 4  # of that on each value of its probe
LEAST_EXAMPLES = 5  # for a probe
CAUTION = 0.6  # is taken off all log odds, since a wrong keyword costs more than a missing one
FOLDS = 3


def text_embeddings(texts: list[str]) -> Array:
    return unit(DEFAULT_TOWER.embeddings(texts, Workers(None, True), use_cache=True))


def shared_log_odds(products: Array, slope: float, rival_weight: float, intercept: float) -> Array:
    alone = slope * products
    return alone - rival_weight * rivals_lead(alone, starter_rivals()) + intercept


def fit_shared(products: Array, labelled: Labelled) -> tuple[float, float, float]:
    """Return the slope, the rivals' weight and the intercept. They also serve words without any example.

    Captions seldom name people and backgrounds, so those words are unlike the rest, and are left out.
    """
    counted = labelled.known & (labelled.known.mean(1, keepdims=True) > 0.5)
    counted[:, columns_of(["person", *BACKGROUND])] = False
    present = labelled.present[counted]
    weights = np.ones(len(present))
    scale = 1 / products.std()
    slope = scale * fit_logistic(scale * products[counted][:, None].astype(float), present, weights)[0]
    alone = slope * products
    inputs = np.column_stack([alone[counted], rivals_lead(alone, starter_rivals())[counted]])
    gain, of_lead, intercept = fit_logistic(inputs.astype(float), present, weights)
    return slope * gain, -of_lead / gain, intercept


def fit_own(shared: Array, embeddings: Array, present: Array, known: Array) -> tuple[Array, Array]:
    """Return each word's probe and offset. Without examples they stay near zero."""
    probes = np.zeros((present.shape[1], embeddings.shape[1]))
    offsets = np.zeros(present.shape[1])
    with_probe = np.column_stack([np.full(len(shared), OFFSET_DEVIATION), PROBE_DEVIATION * embeddings])
    for word, rows in enumerate(known.T):
        width = with_probe.shape[1] if present[:, word].sum() >= LEAST_EXAMPLES else 1
        weights = regression(with_probe[rows, :width], shared[rows, word], present[rows, word])
        offsets[word] = OFFSET_DEVIATION * weights[0]
        probes[word, : width - 1] = PROBE_DEVIATION * weights[1:]
    return probes, offsets


def regression(inputs: Array, start: Array, present: Array) -> Array:
    """Fit a logistic regression that adds to the log odds `start`, under a standard normal prior."""

    def loss(weights: Array) -> tuple[float, Array]:
        log_odds = start + inputs @ weights
        value = (np.logaddexp(0, log_odds) - present * log_odds).sum() + weights @ weights / 2
        return value, (expit(log_odds) - present) @ inputs + weights

    return minimize(loss, np.zeros(inputs.shape[1]), jac=True, method="L-BFGS-B").x


def cross_validate(shared: Array, embeddings: Array, labelled: Labelled) -> None:
    _, present, known = labelled
    log_odds = np.zeros_like(shared)
    for fold in range(FOLDS):
        out = np.arange(len(shared)) % FOLDS == fold
        probes, offsets = fit_own(shared[~out], embeddings[~out], present[~out], known[~out])
        log_odds[out] = shared[out] + embeddings[out] @ probes.T + offsets
    with_kinds = np.column_stack([log_odds[:, kinds_of(word)].max(1) for word in range(shared.shape[1])])
    given = known & (expit(with_kinds - CAUTION) >= DEFAULT_CONFIDENCE)
    voc = sorted(set().union(*public_keywords("voc", "train").values()) - {"person"})
    groups = {"person": ["person"], "VOC's other things": voc, "backgrounds": list(BACKGROUND)}
    for name, words in groups.items():
        columns = columns_of(words)
        right = (given & present)[:, columns].sum(0)
        precision = np.mean(right / given[:, columns].sum(0))
        recall = np.mean(right / present[:, columns].sum(0))
        print(f"{name}: precision {100 * precision:.1f}, recall {100 * recall:.1f}")
    print(f"all words: precision {100 * present[given].mean():.1f}")


def main() -> None:
    labelled = joined(fitting_photos(), drawn_pages())
    extractor = Settings("accurate", "ridge").new_extractor()
    views = extractor.describe_images(labelled.photos, Reading()).features.views.astype(np.float32)
    # The model-labelled photos are the more varied ones.
    usual = views[labelled.known.mean(1) > 0.5].mean((0, 1))
    texts = text_embeddings(aia.starter_words())
    neutral = texts.mean(0)
    directions = unit(texts - neutral)
    products = ((views - usual) @ directions.T).max(1)
    slope, rival_weight, intercept = fit_shared(products, labelled)
    shared = shared_log_odds(products, slope, rival_weight, intercept)
    embeddings = views[:, 0] - usual
    cross_validate(shared, embeddings, labelled)
    probes, offsets = fit_own(shared, embeddings, labelled.present, labelled.known)
    calibration = StarterCalibration(
        neutral=neutral,
        usual=usual,
        slope=np.array(slope),
        intercept=np.array(intercept - CAUTION),
        rival_weight=np.array(rival_weight),
        directions=directions.astype(np.float16),
        probes=probes.astype(np.float16),
        offsets=offsets,
        primates=unit(text_embeddings(PRIMATES) - neutral).astype(np.float16),
    )
    np.savez_compressed(TARGET, **calibration._asdict())
    print(f"slope {slope:.1f}, rivals' weight {rival_weight:.2f}, intercept {intercept:.2f}")


if __name__ == "__main__":
    main()

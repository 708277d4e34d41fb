"""Says in words how good a new model is, and what would help."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from aia._base.keywords import DEFAULT_CONFIDENCE
from aia.cli._common import counted
from aia.training.evidence import ENOUGH

BEST = 5  # keywords that are named at either end
LISTED = 10  # keywords of one kind
WEAK = 60  # mean average precision
KINDS = {
    "on_every_image": "on every image, so never given; add photos without them",
    "one_example": "one example only; tag more photos with them",
    "too_few": f"too few examples to judge; each needs {ENOUGH} photos with it and {ENOUGH} without",
    "too_alike": "not measurable, since their photos are near-duplicates; add photos of other occasions",
    "never_given": f"never reach the cut-off of {DEFAULT_CONFIDENCE}; tag more, or lower --min-confidence",
}


def report_lines(quality: Mapping[str, Any], preset: str | None = None) -> Iterator[str]:
    """`preset` is that of the features, if they are aia's."""
    if quality["copies"]:
        yield f"{quality['copies']} exact copies counted once."
    if left_out := quality["partly_tagged_left_out"]:
        yield f"Left out {left_out} partly tagged images, which only the method ridge can use."
    if quality["by_text"]:
        yield from _by_text(quality)
    if quality["average_precision"] or any(quality[kind] for kind in KINDS):
        yield from _by_examples(quality)
        if preset in ("fast", "paper") and quality.get("map", 0) < WEAK:
            yield (
                "On everyday photos, --preset balanced does far better, and from few examples "
                "--preset accurate better still. Each needs the extra of its name, and one download."
            )


def _by_text(quality: Mapping[str, Any]) -> Iterator[str]:
    yield f"Given by their text, with too few examples or none: {_some(quality['by_text'])}"
    yield "  These cannot be measured, so their confidences are cautious guesses. Look before you write them."
    if agreement := quality.get("teacher"):
        yield (
            "  On left-out photos this model gives {default_recall:.0f}% of the keywords that SigLIP does, "
            "and SigLIP shares {default_precision:.0f}% of its own. More photos raise both."
        ).format(**agreement)


def _by_examples(quality: Mapping[str, Any]) -> Iterator[str]:
    independent = counted(quality["groups"], "independent photo")
    if quality["average_precision"]:
        yield f"On training images that were left out, together with their near-duplicates ({independent}):"
        yield from _figures(quality)
    else:
        yield f"Nothing can be measured: no keyword is on {ENOUGH} of {independent} and off {ENOUGH}."
        yield "Confidences are kept modest. Tag more photos, of different occasions."
    words = {kind: quality[kind] for kind in KINDS}
    single = set(words["one_example"])
    words["too_few"] = [word for word in words["too_few"] if word not in single]
    for kind, meaning in KINDS.items():
        if words[kind]:
            yield f"  {meaning}: {_some(words[kind])}"


def _figures(quality: Mapping[str, Any]) -> Iterator[str]:
    if quality["default_keywords_per_image"]:
        yield (
            "  annotate gives {default_keywords_per_image:.1f} keywords per image; "
            "{default_precision:.0f}% are right, and cover {default_recall:.0f}% of the true ones"
        ).format(**quality)
    else:
        yield "  annotate is never sure enough to give a keyword; tag more images, or use --top"
    precision = quality["average_precision"]
    ranked = [f"{word} {precision[word]:.0f}%" for word in sorted(precision, key=precision.get, reverse=True)]
    if "map" in quality:
        yield f"  mean average precision {quality['map']:.0f}% over {len(ranked)} keywords"
    else:
        yield "  no mean average precision: too few of the keywords can be measured"
    best = min(BEST, (len(ranked) + 1) // 2)
    yield f"  average precision, best: {', '.join(ranked[:best])}"
    worst_first = ranked[best:][::-1]
    if worst_first:
        yield f"  average precision, worst: {', '.join(worst_first[:BEST])}"


def _some(words: Sequence[str]) -> str:
    listed = ", ".join(words[:LISTED])
    if len(words) <= LISTED:
        return listed
    return f"{listed} and {len(words) - LISTED} more"

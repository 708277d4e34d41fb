"""Says in words how good a new model is, and what would help."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from aia._base.keywords import DEFAULT_CONFIDENCE
from aia._base.texts import counted
from aia.training import held_back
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
REASONS = {
    held_back.DATE: "dates",
    held_back.NAME: "names or places",
    held_back.FEW_OCCASIONS: f"on photos of fewer than {held_back.LEAST_OCCASIONS} days or folders",
    held_back.NO_COUNTEREXAMPLES: "too few tagged photos are without them",
    held_back.NOT_RECOGNISED: "not recognised on other days or in other folders",
    held_back.FEW_ANSWERS: f"needs a yes and a no on {held_back.LEAST_OCCASIONS} days or folders each",
    held_back.HARMFUL: "this preset could give them to people",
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
    taught = {word: counts for word, counts in quality["answers"].items() if word not in quality["held_back"]}
    if taught:
        listed = [f"{word} ({counts['yes']} yes, {counts['no']} no)" for word, counts in taught.items()]
        yield f"Taught by your answers, which are no fair sample to measure on: {_some(listed)}"
    if quality["held_back"]:
        yield from _held_back(quality["held_back"])
    if "reach" in quality:
        yield from _reach(quality)


def _held_back(reasons: Mapping[str, str]) -> Iterator[str]:
    yield "Held back, and never given (--learn WORD forces one):"
    for reason, meaning in REASONS.items():
        words = [word for word in reasons if reasons[word] == reason]
        if words:
            yield f"  {meaning}: {_some(words)}"


def _reach(quality: Mapping[str, Any]) -> Iterator[str]:
    """The user's own keywords are listed apart, since the everyday ones would crowd them out."""
    reach = quality["reach"]
    untagged = quality["reach_among"]
    per_photo = sum(reach.values()) / untagged
    yield f"The {counted(untagged, 'untagged photo')} would get {per_photo:.1f} keywords each."
    ranked = sorted(filter(reach.get, reach), key=reach.get, reverse=True)
    by_text = set(quality["by_text"])
    listed = {
        "from examples": [word for word in ranked if word not in by_text],
        "from their text": [word for word in ranked if word in by_text],
    }
    for way, words in listed.items():
        if words:
            yield f"  photos for each keyword {way}: {_some([f'{word} {reach[word]}' for word in words])}"


def _by_text(quality: Mapping[str, Any]) -> Iterator[str]:
    yield f"Given by their text, with too few examples or none: {_some(quality['by_text'])}"
    yield "  These cannot be measured on your photos. Look before you write them."
    if agreement := quality.get("teacher"):
        yield (
            "  On left-out photos this model gives {default_recall:.0f}% of the keywords that accurate does, "
            "and accurate shares {default_precision:.0f}% of its own. More photos raise both."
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

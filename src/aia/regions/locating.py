"""Says where an image's keywords are, and draws that over the image."""

import colorsys
from typing import Any, NamedTuple, Protocol

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from aia._base.arrays import Array
from aia._base.keywords import Keyword
from aia.errors import InputError
from aia.features.extractor import Extractor
from aia.features.segments import BagExtractor
from aia.images.picture import read_picture
from aia.images.reading import ImageSource, read_image
from aia.presets import METHODS

DRAWN_SIDES = 768, 2048  # the least and the most, of the long side


class TrainedModel(Protocol):
    """What is needed of an `aia.Annotator`, which stands above the methods."""

    method: str
    vocabulary: list[str]
    reads_images: bool
    extractor: Extractor
    scorer: Any

    def keywords(self, scores: Array, top: int | None) -> list[Keyword]: ...


class Segment(NamedTuple):
    keyword: str
    confidence: float  # of the keyword, for the whole image
    area: float  # as a share of the image
    box: tuple[float, float, float, float]  # top, left, bottom, right; as shares of the height and width


class Located(NamedTuple):
    segments: list[Segment]
    labels: Array  # each pixel's place in `segments`, at the size at which the image was divided

    def label_map(self, height: int, width: int) -> Array:
        """`labels` at another size, such as the upright image's."""
        return np.asarray(Image.fromarray(self.labels).resize((width, height), Image.Resampling.NEAREST))


def check_locates(model: TrainedModel) -> BagExtractor:
    """The model's extractor, if it can say where a keyword is."""
    if not isinstance(model.extractor, BagExtractor):
        able = ", ".join(name for name, entry in METHODS.items() if entry.method.startswith("aia.regions."))
        raise InputError(f"method {model.method} cannot say where a keyword is; train one of {able}")
    if not (model.vocabulary and model.reads_images):
        raise InputError("only a model that was trained on images can say where a keyword is")
    return model.extractor


def locate(model: TrainedModel, image: ImageSource, top: int = 5) -> Located:
    """Give each segment of an image one of the image's `top` keywords.

    A keyword's confidence is shared out among the segments by their votes for it, and a segment takes the
    keyword of which it gets most. By votes alone, nearly every segment would be a frequent word.

    Examples
    --------
    >>> import aia
    >>> from aia.regions.locating import locate
    >>> from aia.scenes import draw_scenes
    >>> images, keywords = draw_scenes(30)
    >>> found = locate(aia.Annotator(method="crm").fit(images, keywords), images[0])
    >>> round(sum(segment.area for segment in found.segments), 6)
    1.0
    """
    extractor = check_locates(model)
    picture = read_picture(image, extractor.image_side)
    labels = extractor.divide(picture).astype(np.uint8)
    features = extractor.stack([extractor.describe_parts(picture, labels)], 1)
    keywords = model.keywords(model.scorer(features)[0], top)
    columns = [model.vocabulary.index(word) for word, _ in keywords]
    votes = model.scorer.learner.locate(features)[0][: labels.max() + 1, columns] + 1e-30
    best = (votes / votes.sum(0) * [confidence for _, confidence in keywords]).argmax(1)
    segments = []
    for number, place in enumerate(best):
        pixels = np.argwhere(labels == number)
        box = np.append(pixels.min(0) / labels.shape, (pixels.max(0) + 1) / labels.shape).tolist()
        word, confidence = keywords[place]
        segments.append(Segment(word, confidence, len(pixels) / labels.size, tuple(box)))
    return Located(segments, labels)


def draw(image: ImageSource, located: Located, font: str | None = None) -> Image.Image:
    """The image with each keyword's segments tinted, outlined and named.

    `font` is a TrueType file, for keywords in scripts that Pillow's own font lacks.
    """
    from scipy import ndimage

    least, most = DRAWN_SIDES
    canvas = Image.fromarray(read_image(image, most))
    scale = max(least / max(canvas.size), 1)
    canvas = canvas.resize(
        (round(canvas.width * scale), round(canvas.height * scale)), Image.Resampling.BICUBIC
    )
    words = list(dict.fromkeys(segment.keyword for segment in located.segments))
    word_of = np.array([words.index(segment.keyword) for segment in located.segments], np.uint8)
    tints = 255 * np.array([colorsys.hsv_to_rgb(0.382 * place % 1, 0.9, 1) for place in range(len(words))])
    large = word_of[located.label_map(canvas.height, canvas.width)]
    canvas = Image.blend(canvas, Image.fromarray(tints.astype(np.uint8)[large]), 0.18)
    canvas.paste("white", mask=Image.fromarray(ndimage.morphological_gradient(large, 3) > 0))

    size = max(canvas.size) // 36
    try:
        face = ImageFont.truetype(font, size) if font else ImageFont.load_default(size)
    except OSError:
        raise InputError(f"{font}: not a font that can be read") from None
    pen, small = ImageDraw.Draw(canvas), word_of[located.labels]
    for place, word in enumerate(words):
        patches = ndimage.label(small == place)[0]
        areas = np.bincount(patches.ravel())[1:]
        # Specks go without a name. The name stands where its patch is widest.
        for patch in np.flatnonzero(areas >= min(areas.max(), small.size / 50)) + 1:
            depth = ndimage.distance_transform_edt(np.pad(patches == patch, 1))[1:-1, 1:-1]
            y, x = (np.argwhere(depth == depth.max())[0] + 0.5) / small.shape * large.shape
            half = pen.textlength(line := " ".join(word.split()), face) / 2
            centre = max(min(x, canvas.width - half), half), y
            pen.text(centre, line, "white", face, "mm", stroke_width=2, stroke_fill="black")
    return canvas

"""Says where an image's keywords are, and draws that over the image."""

import colorsys
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from aia._base.arrays import Array
from aia._base.keywords import Keyword
from aia._base.stages import Features
from aia.errors import InputError
from aia.features.segments import BagExtractor
from aia.images.picture import read_picture
from aia.images.reading import ImageSource, read_image
from aia.presets import METHODS

LEAST_DRAWN_SIDE = 768
MOST_DRAWN_SIDE = 2048
TINT = 0.18
SPECK = 1 / 50  # of the image; smaller patches go without a name


class TrainedModel(Protocol):
    """What is needed of an `aia.Annotator`, which stands above the methods."""

    @property
    def method(self) -> str: ...

    @property
    def trained(self) -> Any: ...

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
        """Return `labels` at another size, such as the upright image's."""
        return np.asarray(Image.fromarray(self.labels).resize((width, height), Image.Resampling.NEAREST))


def _bag_extractor(model: TrainedModel) -> BagExtractor:
    able = [name for name, entry in METHODS.items() if entry.method.startswith("aia.regions.")]
    if model.method not in able:
        raise InputError(
            f"method {model.method} cannot say where a keyword is; train one of {', '.join(able)}"
        )
    if not isinstance(model.trained.extractor, BagExtractor):
        raise InputError("only a model that was trained on images can say where a keyword is")
    return model.trained.extractor


def locate(model: TrainedModel, image: ImageSource, top: int = 5) -> Located:
    """Give each segment of an image one of the image's `top` keywords.

    A keyword's confidence is shared out among the segments by their votes for it, and a segment takes the
    keyword of which it gets most. By votes alone, nearly every segment would be a frequent word.

    Parameters
    ----------
    model : aia.Annotator
        Its method must be one that sees an image as segments.
    image : path, bytes, PIL image or array
    top : int

    Returns
    -------
    Located
        It has the `segments`, and each pixel's place among them.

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
    extractor = _bag_extractor(model)
    scorer = model.trained.scorer
    picture = read_picture(image, extractor.image_side)
    labels = extractor.divide(picture).astype(np.uint8)
    features = Features(
        {name: rows[None] for name, rows in extractor.describe_parts(picture, labels).items()}
    )
    keywords = model.keywords(scorer(features)[0], top)
    if not keywords:
        raise InputError("every keyword of this model is held back, so none can be located")
    columns = [model.trained.vocabulary.index(word) for word, _ in keywords]
    (all_votes,) = scorer.locate(features)
    votes = all_votes[: labels.max() + 1, columns] + 1e-30
    shares = votes / votes.sum(0) * [confidence for _, confidence in keywords]
    segments = [_segment(labels == number, keywords[best]) for number, best in enumerate(shares.argmax(1))]
    return Located(segments, labels)


def _segment(mask: Array, keyword: Keyword) -> Segment:
    pixels = np.argwhere(mask)
    top, left = (pixels.min(0) / mask.shape).tolist()
    bottom, right = ((pixels.max(0) + 1) / mask.shape).tolist()
    return Segment(keyword.keyword, keyword.confidence, len(pixels) / mask.size, (top, left, bottom, right))


def draw(image: ImageSource, located: Located, font: str | None = None) -> Image.Image:
    """Return the image with each keyword's segments tinted, outlined and named.

    `font` is a TrueType file, for keywords in scripts that Pillow's own font lacks.
    """
    from scipy import ndimage

    canvas = Image.fromarray(read_image(image, MOST_DRAWN_SIDE))
    scale = max(LEAST_DRAWN_SIDE / max(canvas.size), 1)
    size = round(canvas.width * scale), round(canvas.height * scale)
    canvas = canvas.resize(size, Image.Resampling.BICUBIC)
    words = list(dict.fromkeys(segment.keyword for segment in located.segments))
    word_of_segment = np.array([words.index(segment.keyword) for segment in located.segments], np.uint8)
    word_map = word_of_segment[located.label_map(canvas.height, canvas.width)]
    canvas = Image.blend(canvas, Image.fromarray(_tints(len(words))[word_map]), TINT)
    canvas.paste("white", mask=Image.fromarray(ndimage.morphological_gradient(word_map, 3) > 0))

    face = _font(font, max(canvas.size) // 36)
    pen = ImageDraw.Draw(canvas)
    for number, word in enumerate(words):
        line = " ".join(word.split())
        half_width = pen.textlength(line, face) / 2
        for centre in _widest_points(word_of_segment[located.labels] == number):
            y, x = centre * word_map.shape
            x = max(min(x, canvas.width - half_width), half_width)
            pen.text((x, y), line, "white", face, "mm", stroke_width=2, stroke_fill="black")
    return canvas


def _tints(count: int) -> Array:
    """Hues that follow each other by the golden angle stay far apart."""
    colours = [colorsys.hsv_to_rgb(0.382 * number % 1, 0.9, 1) for number in range(count)]
    return (255 * np.array(colours)).astype(np.uint8)


def _font(file: str | None, size: int) -> Any:
    try:
        return ImageFont.truetype(file, size) if file else ImageFont.load_default(size)
    except OSError:
        raise InputError(f"{file}: not a font that can be read") from None


def _widest_points(mask: Array) -> Iterator[Array]:
    """Yield where each patch of a mask is widest, as shares of its height and width."""
    from scipy import ndimage

    patches, _ = ndimage.label(mask)
    areas = np.bincount(patches.ravel())[1:]
    for patch in np.flatnonzero(areas >= min(int(areas.max()), SPECK * mask.size)) + 1:
        depth = ndimage.distance_transform_edt(np.pad(patches == patch, 1))[1:-1, 1:-1]
        yield (np.argwhere(depth == depth.max())[0] + 0.5) / mask.shape

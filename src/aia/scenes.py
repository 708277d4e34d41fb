"""Draws varied outdoor scenes with known keywords, for the demo and for tests."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

WIDTH = 384
HEIGHT = 256

type Colour = tuple[int, int, int]


class Sky(NamedTuple):
    top: Colour
    bottom: Colour
    light: float  # the share of daylight that reaches the ground


class Ground(NamedTuple):
    colour: Colour
    grain_width: int  # in pixels
    grain_height: int


class Scene(NamedTuple):
    image: Image.Image
    keywords: list[str]


SKIES = {
    "day": Sky(top=(70, 130, 220), bottom=(190, 215, 240), light=1),
    "sunset": Sky(top=(90, 60, 130), bottom=(250, 150, 70), light=0.8),
    "night": Sky(top=(5, 8, 30), bottom=(35, 45, 85), light=0.5),
}
GROUNDS = {
    "grass": Ground((70, 135, 55), grain_width=2, grain_height=5),
    "sea": Ground((35, 90, 150), grain_width=22, grain_height=2),
    "sand": Ground((210, 180, 125), grain_width=2, grain_height=2),
    "snow": Ground((230, 235, 245), grain_width=30, grain_height=14),
}


class _Brush:
    """Draws in the units of one object, which stands at (x, y) and is about `size` tall."""

    def __init__(self, image: Image.Image, rng: np.random.Generator, x: float, y: float, size: float) -> None:
        self.draw = ImageDraw.Draw(image)
        self.rng = rng
        self.x = x
        self.y = y
        self.size = size

    def _varied(self, colour: Colour) -> tuple[int, ...]:
        levels = np.clip(colour + self.rng.normal(0, 14, 3), 0, 255)
        return tuple(levels.astype(int).tolist())

    def _pixel(self, x: float, y: float) -> tuple[float, float]:
        return self.x + x * self.size, self.y - y * self.size

    def polygon(self, colour: Colour, *corners: tuple[float, float]) -> None:
        self.draw.polygon([self._pixel(x, y) for x, y in corners], self._varied(colour))

    def box(self, colour: Colour, left: float, bottom: float, right: float, top: float) -> None:
        self.polygon(colour, (left, bottom), (right, bottom), (right, top), (left, top))

    def disc(self, colour: Colour, x: float, y: float, radius: float) -> None:
        self.draw.circle(self._pixel(x, y), radius * self.size, self._varied(colour))


def _tree(brush: _Brush) -> None:
    brush.box((90, 60, 35), -0.06, 0, 0.06, 0.55)
    for x, y in brush.rng.normal((0, 0.75), 0.16, (30, 2)):
        brush.disc((35, 95, 40), x, y, 0.1)


def _house(brush: _Brush) -> None:
    brush.box((215, 200, 180), -0.5, 0, 0.5, 0.55)
    brush.polygon((160, 55, 45), (-0.6, 0.55), (0.6, 0.55), (0, 0.95))
    for x in -0.38, -0.08, 0.22:
        brush.box((40, 50, 70), x, 0.2, x + 0.16, 0.42)


def _boat(brush: _Brush) -> None:
    brush.polygon((110, 50, 35), (-0.55, 0.18), (0.55, 0.18), (0.35, 0), (-0.35, 0))
    brush.polygon((245, 245, 240), (0.03, 0.22), (0.5, 0.22), (0.03, 1))
    brush.polygon((235, 235, 235), (-0.03, 0.22), (-0.35, 0.22), (-0.03, 0.8))


def _fence(brush: _Brush) -> None:
    for x in np.arange(-0.9, 0.9, 0.15):
        brush.box((150, 115, 80), x, 0, x + 0.06, 0.4)
    brush.box((140, 105, 70), -0.92, 0.24, 0.85, 0.29)


def _flowers(brush: _Brush) -> None:
    for x, y in brush.rng.normal(0, (0.55, 0.1), (40, 2)):
        brush.disc((225, 60, 130), x, y, 0.04)


def _balloon(brush: _Brush) -> None:
    brush.disc((220, 50, 40), 0, 1.4, radius=0.32)
    brush.disc((250, 210, 60), 0, 1.4, radius=0.22)
    brush.disc((220, 50, 40), 0, 1.4, radius=0.11)
    brush.box((90, 60, 35), -0.05, 0.92, 0.05, 1.02)


OBJECTS: dict[str, Callable[[_Brush], None]] = {
    "tree": _tree,
    "house": _house,
    "fence": _fence,
    "flowers": _flowers,
    "balloon": _balloon,
    "boat": _boat,
}


def _draw_sky(image: Image.Image, rng: np.random.Generator, sky: Sky, horizon: int) -> None:
    top = sky.top + rng.normal(0, 14, 3)
    bottom = sky.bottom + rng.normal(0, 14, 3)
    gradient = np.clip(np.linspace(top, bottom, horizon), 0, 255).astype(np.uint8)
    image.paste(Image.fromarray(gradient[:, None]).resize((WIDTH, horizon)))


def _draw_mountains(image: Image.Image, rng: np.random.Generator, horizon: int) -> None:
    for x in rng.uniform(0, WIDTH, 3):
        brush = _Brush(image, rng, x, horizon, size=rng.uniform(40, 90))
        peak = rng.normal(0, 0.2), 1
        brush.polygon((105, 105, 120), (-1.3, 0), peak, (1.3, 0))


def _draw_ground(
    image: Image.Image, rng: np.random.Generator, ground: Ground, light: float, horizon: int
) -> None:
    grain = rng.normal(0, 11, (HEIGHT // ground.grain_height, WIDTH // ground.grain_width, 1))
    colour = rng.normal(ground.colour, 12)
    levels = np.clip((grain + colour) * light, 0, 255).astype(np.uint8)
    image.paste(Image.fromarray(levels).resize((WIDTH, HEIGHT)), (0, horizon))


def _choose_objects(rng: np.random.Generator, ground: str) -> list[str]:
    """Choose up to two objects that suit the ground."""
    on_land = [name for name in OBJECTS if name != "boat"]
    possible = ["boat", "balloon"] if ground == "sea" else on_land
    count = rng.integers(3)
    return rng.choice(possible, count, replace=False).tolist()


def draw_scene(rng: np.random.Generator) -> Scene:
    sky = str(rng.choice(list(SKIES)))
    ground = str(rng.choice(list(GROUNDS)))
    keywords = [sky, ground]
    horizon = int(rng.uniform(0.4, 0.7) * HEIGHT)

    image = Image.new("RGB", (WIDTH, HEIGHT))
    _draw_sky(image, rng, SKIES[sky], horizon)
    if rng.random() < 0.35:
        keywords.append("mountains")
        _draw_mountains(image, rng, horizon)
    _draw_ground(image, rng, GROUNDS[ground], SKIES[sky].light, horizon)
    for name in _choose_objects(rng, ground):
        keywords.append(name)
        x = rng.uniform(0.15, 0.85) * WIDTH
        y = rng.uniform(horizon + 15, HEIGHT - 10)
        brush = _Brush(image, rng, x, y, size=rng.uniform(60, 110))
        OBJECTS[name](brush)

    blur = ImageFilter.GaussianBlur(rng.uniform(0, 0.6))
    return Scene(image.reduce(2).filter(blur), keywords)


def draw_scenes(count: int, seed: int = 0) -> tuple[list[Image.Image], list[list[str]]]:
    """Draw scenes to train or test a model on.

    Parameters
    ----------
    count : int
    seed : int
        The same seed gives the same scenes.

    Returns
    -------
    images : list of PIL images
    keywords : list of lists of str
        Each image's sky and ground, and then what else it shows.

    Examples
    --------
    >>> from aia.scenes import draw_scenes
    >>> images, keywords = draw_scenes(3)
    >>> images[0].size
    (192, 128)
    >>> keywords[0][:2]
    ['night', 'sand']
    """
    rng = np.random.default_rng(seed)
    scenes = [draw_scene(rng) for _ in range(count)]
    return [scene.image for scene in scenes], [scene.keywords for scene in scenes]

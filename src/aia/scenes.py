"""Draws varied outdoor scenes with known keywords, for the demo and for tests."""

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

WIDTH, HEIGHT = 384, 256
SKIES = {"day": ((70, 130, 220), (190, 215, 240)), "sunset": ((90, 60, 130), (250, 150, 70)),
         "night": ((5, 8, 30), (35, 45, 85))}  # fmt: skip
GROUNDS = {"grass": ((70, 135, 55), (2, 5)), "sea": ((35, 90, 150), (22, 2)),
           "sand": ((210, 180, 125), (2, 2)), "snow": ((230, 235, 245), (30, 14))}  # fmt: skip


class _Brush:
    """Draws in the units of one object, which stands at (x, y) and is about `size` tall."""

    def __init__(self, image: Image.Image, rng: np.random.Generator, x: float, y: float, size: float) -> None:
        self.draw, self.rng, self.x, self.y, self.size = ImageDraw.Draw(image), rng, x, y, size

    def _colour(self, colour: tuple[int, int, int]) -> tuple[int, ...]:
        return tuple(np.clip(colour + self.rng.normal(0, 14, 3), 0, 255).astype(int).tolist())

    def polygon(self, colour: tuple[int, int, int], *corners: tuple[float, float]) -> None:
        points = [(self.x + x * self.size, self.y - y * self.size) for x, y in corners]
        self.draw.polygon(points, self._colour(colour))

    def box(self, colour: tuple[int, int, int], left: float, bottom: float, right: float, top: float) -> None:
        self.polygon(colour, (left, bottom), (right, bottom), (right, top), (left, top))

    def disc(self, colour: tuple[int, int, int], x: float, y: float, radius: float) -> None:
        centre = self.x + x * self.size, self.y - y * self.size
        self.draw.circle(centre, radius * self.size, self._colour(colour))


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
    for radius, colour in (0.32, (220, 50, 40)), (0.22, (250, 210, 60)), (0.11, (220, 50, 40)):
        brush.disc(colour, 0, 1.4, radius)
    brush.box((90, 60, 35), -0.05, 0.92, 0.05, 1.02)


OBJECTS: dict[str, Callable[[_Brush], None]] = {
    "tree": _tree, "house": _house, "fence": _fence, "flowers": _flowers, "balloon": _balloon, "boat": _boat,
}  # fmt: skip


def draw_scene(rng: np.random.Generator) -> tuple[Image.Image, list[str]]:
    sky, ground = str(rng.choice(list(SKIES))), str(rng.choice(list(GROUNDS)))
    keywords, horizon = [sky, ground], int(rng.uniform(0.4, 0.7) * HEIGHT)
    top, bottom = np.array(SKIES[sky]) + rng.normal(0, 14, (2, 3))
    gradient = np.clip(np.linspace(top, bottom, horizon), 0, 255).astype(np.uint8)
    image = Image.new("RGB", (WIDTH, HEIGHT))
    image.paste(Image.fromarray(gradient[:, None]).resize((WIDTH, horizon)))
    if rng.random() < 0.35:
        keywords.append("mountains")
        for x in rng.uniform(0, WIDTH, 3):
            brush = _Brush(image, rng, x, horizon, rng.uniform(40, 90))
            brush.polygon((105, 105, 120), (-1.3, 0), (rng.normal(0, 0.2), 1), (1.3, 0))
    colour, (across, down) = GROUNDS[ground]
    grain = rng.normal(0, 11, (HEIGHT // down, WIDTH // across, 1)) + rng.normal(colour, 12)
    lit = np.clip(grain * {"day": 1, "sunset": 0.8, "night": 0.5}[sky], 0, 255).astype(np.uint8)
    image.paste(Image.fromarray(lit).resize((WIDTH, HEIGHT)), (0, horizon))
    possible = ["boat", "balloon"] if ground == "sea" else [name for name in OBJECTS if name != "boat"]
    for name in map(str, rng.choice(possible, rng.integers(3), replace=False)):
        keywords.append(name)
        x, y = rng.uniform(0.15, 0.85) * WIDTH, rng.uniform(horizon + 15, HEIGHT - 10)
        OBJECTS[name](_Brush(image, rng, x, y, rng.uniform(60, 110)))
    return image.reduce(2).filter(ImageFilter.GaussianBlur(rng.uniform(0, 0.6))), keywords


def draw_scenes(count: int, seed: int = 0) -> tuple[list[Image.Image], list[list[str]]]:
    rng = np.random.default_rng(seed)
    scenes = [draw_scene(rng) for _ in range(count)]
    return [image for image, _ in scenes], [keywords for _, keywords in scenes]

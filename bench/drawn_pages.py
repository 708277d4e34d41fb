"""Drawn screens and printed pages. Every library has some, and the photo collections have none."""

import random
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

WORDS = (Path(__file__).parents[1] / "LICENSE").read_text().lower().split()
SCREENS = (1280, 800), (1440, 900), (1000, 760), (420, 900), (400, 820)


def some_words(rng: random.Random, count: int) -> str:
    start = rng.randrange(len(WORDS) - count)
    return " ".join(WORDS[start : start + count]).capitalize()


def some_colour(rng: random.Random, lightness: int) -> str:
    return f"hsl({rng.randrange(360)}, {rng.randrange(70)}%, {lightness}%)"


def draw_screen(rng: random.Random) -> Image.Image:
    """Draw a window or a web page, with a bar, perhaps a menu, and rows of text, buttons and fields."""
    width, height = rng.choice(SCREENS)
    paper, panel, ink = rng.choice([(100, 92, 10), (100, 96, 20), (97, 88, 5), (12, 22, 90)])
    image = Image.new("RGB", (width, height), some_colour(rng, paper))
    draw = ImageDraw.Draw(image)
    font = ImageFont.load_default(rng.randint(13, 19))
    ink_colour = some_colour(rng, ink)
    accent = some_colour(rng, 45)
    left = rng.choice([0, 220]) if width > height else 0
    draw.rectangle((0, 0, left, height), some_colour(rng, panel))
    for top in range(80, rng.randint(300, height) if left else 0, 36):
        draw.text((20, top), some_words(rng, 2), ink_colour, font)
    top = rng.choice([0, 44, 60])
    draw.rectangle((0, -1, width, top - 1), accent)
    draw.text((20, top - 34), some_words(rng, 3), "white", font)
    bottom = rng.randint(height // 2, height)
    while top < bottom:
        top += rng.randint(26, 54)
        box = left + 20, top - 6, rng.randint(left + 180, width - 20), top + 26
        kind = rng.choice(["text"] * 4 + ["heading", "link", "button", "field"])
        if kind == "button":
            draw.rounded_rectangle(box, 8, some_colour(rng, panel - 8))
        elif kind == "field":
            draw.rectangle(box, outline="grey")
        text = some_words(rng, rng.randint(2, 18) if kind == "text" else 2)
        own_font = ImageFont.load_default(28) if kind == "heading" else font
        draw.text((left + 30, top), text, accent if kind == "link" else ink_colour, own_font)
    return image


def draw_printed_page(rng: random.Random) -> Image.Image:
    image = Image.new("RGB", (850, 1100), some_colour(rng, rng.randint(92, 100)))
    draw = ImageDraw.Draw(image)
    size = rng.randint(13, 20)
    draw.text((80, 60), some_words(rng, 4), "black", ImageFont.load_default(28))
    for top in range(120, rng.randint(600, 1020), round(1.5 * size)):
        text = some_words(rng, rng.choice([0, 5, *[200 // size] * 6]))
        draw.text((80, top), text, "black", ImageFont.load_default(size))
    return image.rotate(rng.uniform(-1, 1), fillcolor="white")

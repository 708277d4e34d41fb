"""Draw numbered contact sheets, from which the photos in bench/labels are labelled.

    python -m bench.contact_sheets test FOLDER
    python -m bench.contact_sheets photos.csv FOLDER

The folder gets the sheets, and index.csv with the number of each photo.
"""

import argparse
import csv
import random
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps

from bench.common import DATA

SEED = 0
COLUMNS = 4
PHOTOS_PER_SHEET = COLUMNS * COLUMNS
PHOTO_SIDE = 380
CAPTION_HEIGHT = 22
GAP = 8


def listed_images(table: Path) -> list[str]:
    """Return the `image` column of a CSV file."""
    with table.open(encoding="utf-8", newline="") as file:
        return [row["image"] for row in csv.DictReader(file)]


def random_images(data_set: str, split: str, count: int) -> list[str]:
    """Return a seeded sample of a split, as paths relative to the data folder."""
    images = listed_images(DATA / data_set / f"{split}.csv")
    return [f"{data_set}/{image}" for image in random.Random(SEED).sample(images, count)]


def chosen_images(sample: str) -> list[str]:
    """Return the photos of a named sample, or those that a CSV file lists."""
    if sample == "test":
        ecssd = sorted(f"ecssd/images/{path.name}" for path in (DATA / "ecssd" / "images").glob("*.jpg"))
        return ecssd + random_images("corel5k", "test", 100)
    if sample == "fitting":
        return random_images("corel5k", "train", 450) + random_images("voc", "train", 450)
    return listed_images(Path(sample))


def draw_sheet(images: list[str], first_number: int) -> Image.Image:
    """Return a grid of the photos, each under its number."""
    cell_width = PHOTO_SIDE + GAP
    cell_height = CAPTION_HEIGHT + PHOTO_SIDE
    sheet = Image.new("RGB", (COLUMNS * cell_width, COLUMNS * cell_height), "black")
    draw = ImageDraw.Draw(sheet)
    font = ImageFont.load_default(CAPTION_HEIGHT - 2)
    for place, image in enumerate(images):
        row, column = divmod(place, COLUMNS)
        left = column * cell_width
        top = row * cell_height
        with Image.open(DATA / image) as photo:
            upright = ImageOps.exif_transpose(photo).convert("RGB")
        scaled = ImageOps.contain(upright, (PHOTO_SIDE, PHOTO_SIDE), Image.Resampling.LANCZOS)
        sheet.paste(scaled, (left, top + CAPTION_HEIGHT))
        draw.text((left, top), str(first_number + place), fill="yellow", font=font)
    return sheet


def write_sheets(images: list[str], folder: Path) -> None:
    """Write the sheets and their index into the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    for page, start in enumerate(range(0, len(images), PHOTOS_PER_SHEET), start=1):
        sheet = draw_sheet(images[start : start + PHOTOS_PER_SHEET], first_number=start + 1)
        sheet.save(folder / f"{page:02}.png")
    with (folder / "index.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["number", "image"])
        writer.writerows(enumerate(images, start=1))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "sample", help="test, fitting, or a CSV file with an image column relative to the data folder"
    )
    parser.add_argument("folder", type=Path, help="where the sheets are written")
    arguments = parser.parse_args()
    write_sheets(chosen_images(arguments.sample), arguments.folder)


if __name__ == "__main__":
    main()

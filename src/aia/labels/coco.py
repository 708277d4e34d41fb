"""COCO's annotation files: an image has the categories of its objects."""

from pathlib import Path
from typing import Any

from aia.errors import InputError
from aia.labels.columns import Entry


def coco_entries(document: dict[str, Any]) -> list[Entry]:
    try:
        names = {category["id"]: category["name"].strip() for category in document["categories"]}
        words: dict[str, list[str]] = {image["id"]: [] for image in document["images"]}
        for annotation in document["annotations"]:
            for part in annotation.get("segments_info", [annotation]):
                words[annotation["image_id"]].append(names[part["category_id"]])
        return [(image["file_name"].strip(), words[image["id"]]) for image in document["images"]]
    except KeyError as error:
        raise InputError(f"the COCO file lacks the field or id {error}") from None
    except (TypeError, AttributeError):
        raise InputError("COCO's images, annotations and categories must be lists of objects") from None


def coco_folders(path: Path) -> list[Path]:
    """The images of annotations/instances_val2017.json are in val2017 or images/val2017."""
    split = path.stem.rpartition("_")[2]
    return [
        root / folder
        for root in (path.parent, path.parent / "..")
        for folder in ("", split, f"images/{split}", "images")
    ]

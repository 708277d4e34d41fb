"""COCO's annotation files: an image has the categories of its objects."""

from pathlib import Path
from typing import Any

from aia.errors import InputError
from aia.labels.entries import Entry


def is_coco(document: Any) -> bool:
    return isinstance(document, dict) and "images" in document and "annotations" in document


def coco_entries(document: dict[str, Any]) -> list[Entry]:
    try:
        category_names = {category["id"]: category["name"].strip() for category in document["categories"]}
        keywords: dict[str, list[str]] = {image["id"]: [] for image in document["images"]}
        for annotation in document["annotations"]:
            # A panoptic annotation lists several segments. Any other is itself one object.
            for segment in annotation.get("segments_info", [annotation]):
                keywords[annotation["image_id"]].append(category_names[segment["category_id"]])
        return [Entry(image["file_name"].strip(), keywords[image["id"]]) for image in document["images"]]
    except KeyError as error:
        raise InputError(f"the COCO file lacks the field or id {error}") from None
    except TypeError, AttributeError:
        raise InputError(
            "COCO's images, annotations and categories must be lists of objects with text names"
        ) from None


def coco_folders(path: Path) -> list[Path]:
    """List where the images may be. Those of annotations/instances_val2017.json are often in val2017."""
    _, _, split = path.stem.rpartition("_")
    roots = path.parent, path.parent / ".."
    folders = "", split, f"images/{split}", "images"
    return [root / folder for root in roots for folder in folders]

"""The headings under which people keep images and keywords."""

import re

# All are written as `heading_key` gives them. Where a table has several of these, the earliest here wins.
IMAGE_HEADINGS = (
    "imagepath", "filepath", "path", "image", "sourcefile", "filename", "imagefile", "imagefilename", "file",
    "imagename", "photo", "picture", "img", "images", "files", "photos", "name", "imageid", "id",
)  # fmt: skip
SINGULAR_HEADINGS = "keyword", "tag", "label", "word", "class", "category", "choice"
PLURAL_HEADINGS = (
    "keywords", "tags", "labels", "words", "classes", "categories", "choices", "subject",
    "hierarchicalsubject",
)  # fmt: skip
# Under these headings, a 0 says that the keywords in its row are absent.
PRESENCE_HEADINGS = "present", "presence"
# Under the further ones it may say so, or be something else, such as a photo's rating.
POSSIBLE_PRESENCE_HEADINGS = *PRESENCE_HEADINGS, "confidence", "value", "score", "positive"


def heading_key(heading: str) -> str:
    """Return a heading without letter case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", heading).casefold()


def keyword_heading(heading: str) -> str | None:
    """Tell which of the keywords' headings this is, if any. "Tag 2" and "tag_name" are both "tag"."""
    stem = re.sub(r"(names?|\d*)$", "", heading_key(heading))
    return stem if stem in SINGULAR_HEADINGS or stem in PLURAL_HEADINGS else None

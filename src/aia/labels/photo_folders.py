"""Keywords for the photos under a folder: their own, or the names of the subfolders."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from aia._base.tagging import Tagging
from aia.errors import ImageError, InputError
from aia.labels.occasions import Circumstances, occasions_of
from aia.library.folders import Walk
from aia.xmp.circumstances import capture_day, proper_names
from aia.xmp.names import SidecarFinder
from aia.xmp.photo_keywords import read_keywords
from aia.xmp.reviews import Reviewed, taggings_of

_PART_OF_A_DATA_SET = re.compile(
    r"(\w+[_-])?(train(ing)?|val(id(ation)?)?|test(ing)?|dev|eval)([_-]?(set|data|\d+))?", re.IGNORECASE
)
# Dates, and the folders of cameras, phones and exports.
_NO_CLASS = re.compile(
    r"(?<!\d)(19|20)\d\d(\d{4})?(?!\d)|^\d{3}[_a-z]{5}$|^(dcim|camera( roll)?|downloads?|exports?|edit(s|ed)|"
    r"images|photos|pictures|masks|thumbnails|originals|raw|jpe?g|misc|unsorted|new folder)$",
    re.IGNORECASE,
)
FEW_TAGGED = 50  # Fewer photos with keywords than this, and than a quarter, may have come with a data set.
_OTHER_WAYS = "save keywords from your photo manager to the files, name a table, or give --words"


class FolderLabels(NamedTuple):
    keywords: Mapping[Path, Tagging | None]
    notes: list[str]  # These tell the user how the folder was understood.
    circumstances: Circumstances | None = None  # Class folders have none.


class _OwnKeywords(NamedTuple):
    tagged: dict[Path, Tagging]
    errors: list[ImageError]
    circumstances: Circumstances


class _Subfolders:
    """The first level of folders under the root, read as classes."""

    def __init__(self, root: Path, photos: list[Path]) -> None:
        self.root = root
        self.photo_count = len(photos)
        self.keywords = {path: [path.relative_to(root).parts[0]] for path in photos if path.parent != root}
        self.names = sorted({name for (name,) in self.keywords.values()})

    def note(self) -> str:
        share = f"{len(self.keywords)} of {self.photo_count}"
        return f"Each subfolder's name is the keyword of its images ({share})."

    def objection(self) -> str:
        """Return what suggests that the subfolders are no classes, or "" if nothing does."""
        if len(self.names) < 2:
            return f"there is no folder per class; {_OTHER_WAYS}"
        parts = [name for name in self.names if _PART_OF_A_DATA_SET.fullmatch(name)]
        if len(parts) > 1:  # Alone among classes, "train" is a vehicle.
            example = next((name for name in parts if "train" in name.lower()), parts[0])
            return f"its subfolders are the parts of a data set; name one, such as {self.root / example}"
        advice = f"give --by-folder if the subfolders are classes, or {_OTHER_WAYS}"
        for name in self.names:
            if _NO_CLASS.search(name):
                return f"a subfolder such as {name} is hardly a class; {advice}"
        if len(self.keywords) < self.photo_count / 2:
            return f"most lie in no subfolder; {advice}"
        return ""


def folder_labels(
    root: Path, by_folder: bool | None, errors: list[ImageError], with_words: bool
) -> FolderLabels:
    """Read the keywords of the photos under a folder, and add the files that cannot be read to `errors`.

    If `by_folder` is None and the folder can be read in two ways, an error asks for the choice. Beside
    words, no photo needs a keyword, and subfolders are classes only on request.
    """
    walk = Walk([root], errors.append)
    photos = [Path(photo) for photo in walk.images()]
    if not photos:
        raise InputError(errors[0].cause if errors else "holds no images")
    if by_folder:
        labels = _of_subfolders(_Subfolders(root, photos), with_words)
    elif by_folder is None and not with_words:
        labels = _of_plain_reading(_Subfolders(root, photos), _own_keywords(photos), errors)
    else:
        labels = _of_library(_own_keywords(photos), errors)
    if with_words:
        labels = labels._replace(keywords={path: labels.keywords.get(path) for path in photos})
    return labels._replace(notes=labels.notes + walk.notes())


def _of_subfolders(subfolders: _Subfolders, with_words: bool) -> FolderLabels:
    if len(subfolders.names) < 2 and not with_words:
        raise InputError(f"no photo has keywords, and {subfolders.objection()}")
    return FolderLabels(subfolders.keywords, [subfolders.note()])


def _of_library(own: _OwnKeywords, errors: list[ImageError]) -> FolderLabels:
    errors += own.errors
    keywords = {path: own.tagged.get(path) for path in own.circumstances.occasions}
    note = f"{len(own.tagged)} of {len(keywords) + len(own.errors)} photos have keywords."
    if own.circumstances.answers:
        note += f" There are answers about {len(own.circumstances.answers)}."
    return FolderLabels(keywords, [note], own.circumstances)


def _of_plain_reading(subfolders: _Subfolders, own: _OwnKeywords, errors: list[ImageError]) -> FolderLabels:
    objection = subfolders.objection()
    photo_count = subfolders.photo_count
    if own.circumstances.answers:  # Nobody reviews class folders.
        return _of_library(own, errors)
    if own.tagged:
        if not objection and len(own.tagged) < min(FEW_TAGGED, photo_count / 4):
            raise InputError(
                f"only {len(own.tagged)} of {photo_count} photos have keywords, and the subfolders may be "
                "classes; choose with  --by-folder  or  --no-by-folder"
            )
        return _of_library(own, errors)
    if objection:
        first_error = f" ({own.errors[0]})" if own.errors else ""
        raise InputError(f"no photo has keywords{first_error}, and {objection}")
    # A damaged photo is reported when it is decoded.
    errors += [error for error in own.errors if error.image.lower().endswith(".xmp")]
    return FolderLabels(subfolders.keywords, [f"No photo has keywords of its own. {subfolders.note()}"])


def _own_keywords(photos: list[Path]) -> _OwnKeywords:
    finder = SidecarFinder()
    reviewed = []
    errors = []
    days = {}
    names = set()
    for path in photos:
        try:
            found = read_keywords(str(path), finder)
        except ImageError as error:
            errors.append(error)
            continue
        days[path] = capture_day(found.files)
        photo = Reviewed.of(found)
        if photo.users or photo.rejected or photo.kept:
            reviewed.append(photo)
            names |= proper_names(found.files)
    tagged = {Path(photo): tagging for photo, tagging in taggings_of(reviewed).items()}
    answers = {Path(photo.photo): photo.answers for photo in reviewed if photo.answered}
    return _OwnKeywords(tagged, errors, Circumstances(occasions_of(days), sorted(names), answers))

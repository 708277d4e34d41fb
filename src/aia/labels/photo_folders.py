"""Keywords for the photos under a folder: their own, or the names of the subfolders."""

import re
from collections.abc import Mapping
from pathlib import Path

from aia._base.tagging import Tagging
from aia.errors import ImageError, InputError
from aia.library.folders import Walk
from aia.xmp.reviews import Reviewed, Reviews

_SPLITS = re.compile(
    r"(\w+[_-])?(train(ing)?|val(id(ation)?)?|test(ing)?|dev|eval)([_-]?(set|data|\d+))?", re.IGNORECASE
)
# Dates, and the folders of cameras, phones and exports.
_NO_CLASS = re.compile(
    r"(?<!\d)(19|20)\d\d(\d{4})?(?!\d)|^\d{3}[_a-z]{5}$|^(dcim|camera( roll)?|downloads?|exports?|edit(s|ed)|"
    r"images|photos|pictures|masks|thumbnails|originals|raw|jpe?g|misc|unsorted|new folder)$",
    re.IGNORECASE,
)
FEW_TAGGED = 50  # fewer photos with keywords than this, and than a quarter, may have come with a data set


def folder_labels(
    root: Path, by_folder: bool | None, errors: list[ImageError], with_untagged: bool
) -> tuple[Mapping[Path, Tagging | None], list[str]]:
    """The photos' keywords, and notes. With `by_folder` None, the plain reading or an error that asks."""
    walk = Walk([root], errors.append)
    photos = list(walk.images())
    if not photos:
        raise InputError(errors[0].cause if errors else "holds no images")
    in_folders = {path: path.relative_to(root).parts[0] for path in map(Path, photos) if path.parent != root}
    names, unread = sorted(set(in_folders.values())), list[ImageError]()
    tagged = {} if by_folder else _own_keywords(photos, unread)
    if with_untagged:
        errors += unread
        found = {path: [name] for path, name in in_folders.items()} if by_folder else tagged
        notes = [f"{len(found)} of {len(photos)} photos have keywords.", *walk.notes()]
        return {path: found.get(path) for path in map(Path, photos)}, notes
    doubt = _doubt(root, names, len(in_folders) / len(photos))
    if tagged or by_folder is False:
        if by_folder is None and not doubt and len(tagged) < min(FEW_TAGGED, len(photos) / 4):
            raise InputError(
                f"only {len(tagged)} of {len(photos)} photos have keywords, and the subfolders may be "
                "classes; choose with  --by-folder  or  --no-by-folder"
            )
        errors += unread
        return tagged, [
            f"{len(tagged)} of {len(photos)} photos have keywords; the others are left out.",
            *walk.notes(),
        ]
    if len(names) < 2 or (doubt and not by_folder):
        raise InputError(f"no photo has keywords{f' ({unread[0]})' if unread else ''}, and {doubt}")
    errors += [error for error in unread if error.image.lower().endswith(".xmp")]
    note = f"Each subfolder's name is the keyword of its images ({len(in_folders)} of {len(photos)})."
    notes = [note if by_folder else f"No photo has keywords of its own. {note}", *walk.notes()]
    return {path: [name] for path, name in in_folders.items()}, notes


def _own_keywords(photos: list[str], unread: list[ImageError]) -> dict[Path, Tagging]:
    found = []
    for photo in photos:
        try:
            if (reviewed := Reviewed.of(photo)).users or reviewed.rejected or reviewed.kept:
                found.append(reviewed)
        except ImageError as error:
            unread.append(error)
    reviews = Reviews(found)
    return {Path(each.photo): tags for each in found if (tags := reviews.tagging(each)) is not None}


def _doubt(root: Path, names: list[str], share_in_folders: float) -> str | None:
    """What suggests that the subfolders are no classes."""
    otherwise = "save keywords from your photo manager to the files, name a table, or give --words"
    if len(names) < 2:
        return f"there is no folder per class; {otherwise}"
    splits = sorted(filter(_SPLITS.fullmatch, names), key=lambda name: "train" not in name.lower())
    if len(splits) > 1:  # alone among classes, "train" is a vehicle
        return f"its subfolders are the parts of a data set; name one, such as {root / splits[0]}"
    odd = [name for name in names if _NO_CLASS.search(name)]
    if odd or share_in_folders < 0.5:
        why = f"a subfolder such as {odd[0]} is hardly a class" if odd else "most lie in no subfolder"
        return f"{why}; give --by-folder if the subfolders are classes, or {otherwise}"
    return None

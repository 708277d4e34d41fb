"""The kinds of things that a walk passes over, and the sentence that counts them."""

from collections import Counter

from aia._base.extensions import extension

HIDDEN = "hidden file or folder"
BOOKKEEPING = "folder of another program"
OPTED_OUT = "folder marked .nomedia or .noimage"
REPEATED = "link to a folder that is reached anyway"
VIDEO = "video"
OTHER = "other file"

_PLURALS = {
    HIDDEN: "hidden files or folders",
    BOOKKEEPING: "folders of other programs",
    OPTED_OUT: "folders marked .nomedia or .noimage",
    REPEATED: "links to folders that are reached anyway",
}
_VIDEOS = "3g2 3gp avi flv insv m2t m2ts m4v mkv mov mp4 mpeg mpg mts webm wmv"
_VIDEO_EXTENSIONS = frozenset(_VIDEOS.split())
_LONGEST_EXTENSION = 5
_MOST_EXTENSIONS = 4  # that the sentence names


def kind_of_file(name: str) -> str:
    """Name the kind of a file that is no image."""
    ending = extension(name)
    if ending in _VIDEO_EXTENSIONS:
        return VIDEO
    if ending.isalnum() and len(ending) <= _LONGEST_EXTENSION:
        return f".{ending} file"
    return OTHER


def sentence(counts: Counter[str]) -> str:
    shown = counts.copy()
    by_extension = [kind for kind, _ in counts.most_common() if kind.startswith(".")]
    for kind in by_extension[_MOST_EXTENSIONS:]:
        shown[OTHER] += shown.pop(kind)
    *first, last = [_counted(kind, count) for kind, count in shown.most_common()]
    listed = f"{', '.join(first)} and {last}" if first else last
    return f"Passed over {listed}."


def _counted(kind: str, count: int) -> str:
    if count == 1:
        return f"1 {kind}"
    return f"{count} {_PLURALS.get(kind, kind + 's')}"

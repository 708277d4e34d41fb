"""Whose a photo's keywords are. These are the rules, which docs/files.md states in the same order.

1. Before aia has written, the keywords in the sidecars are the user's. So are the photo's own, unless a
   sidecar hides them.
2. After that, the list that changed decides. What any list has gained is the user's, and what any list has
   lost is deleted. Edits are found by comparing with the record, since clocks do not survive copying.
3. A change that a program makes unasked is no edit.
4. In doubt, the keyword is kept.
5. An edit confirms the machine's keywords that it left in place, unless it was made in bulk.
6. Each of darktable's duplicates has keywords of its own, and a photo has those of its RAW file too.

`aia.xmp.edits` finds the edits for rules 2 and 3, and `aia.xmp.reviews` those that were made in bulk.
"""

import os
from dataclasses import dataclass
from typing import NamedTuple

from aia.xmp.comparison import NO_EDITS, Edits
from aia.xmp.edits import FileEdits, Recorded, find_edits
from aia.xmp.embedded import Embedded, Unreadable
from aia.xmp.lists import BY_PRECEDENCE
from aia.xmp.names import SidecarFinder
from aia.xmp.photo_files import PhotoFiles, read_files
from aia.xmp.record import Edit
from aia.xmp.sidecars import Sidecar
from aia.xmp.words import Words, among, leaves, pieces, union, without

CLOCK_SLACK = 2  # Seconds by which a photo must be newer than its sidecar.


class SidecarKeywords(NamedTuple):
    """What the rules say of one sidecar."""

    sidecar: Sidecar
    users: Words  # Those of its version of the photo.
    gained: Words  # The user's keywords that are yet to reach all of its lists.
    lost: Words  # Those that are yet to leave them.
    is_edited: bool


class Review(NamedTuple):
    """What the user has done since the machine's keywords came."""

    edits: set[Edit]
    kept: dict[str, set[Edit]]  # For each of the machine's keywords, the edits that left it in place.


@dataclass(frozen=True)
class PhotoKeywords:
    """A photo's keywords. None is in more than one of the first four sets.

    Attributes
    ----------
    users, machines, rejected : Words
    doubtful : Words
        Keywords that the user may have deleted. They stay where they are, and nothing is learned of them.
    answered : Words
        Those of `users` and `rejected` that say nothing of any other keyword; see `plan_verdict`.
    inherited : Words
        Those of `users` that are only copies of the RAW file's.
    review : Review
    raw : PhotoKeywords or None
        The keywords in the sidecar of a RAW file of the same stem.
    """

    users: Words
    machines: Words
    rejected: Words
    doubtful: Words
    answered: Words
    inherited: Words
    review: Review
    raw: PhotoKeywords | None
    sidecars: list[SidecarKeywords]
    files: PhotoFiles


def read_keywords(photo: str, finder: SidecarFinder) -> PhotoKeywords:
    return keywords_of(read_files(photo, finder))


def keywords_of(files: PhotoFiles) -> PhotoKeywords:
    recorded = Recorded.of(files)
    edits = find_edits(files, recorded)
    raw = keywords_of(files.raw) if files.raw else None
    of_raw = _follow_raw(files, raw, recorded, edits) if raw else NO_EDITS

    main, *duplicates = files.versions
    sidecars = _apply_edits(main, edits, [*edits.of_photo, of_raw], files, recorded)
    for duplicate in duplicates:
        sidecars += _apply_edits(duplicate, edits, [], files, recorded)

    # Rule 4: a keyword that is the user's anywhere is neither deleted nor the machine's.
    users = union(each.users for each in sidecars)
    deleted = union(each.deleted for each in edits.all())
    rejected = without(recorded.rejected | deleted, users)
    machines = without(recorded.machines, users, rejected)
    doubtful = _in_doubt(files, recorded, edits, claimed=users | deleted | of_raw.perhaps_deleted)
    return PhotoKeywords(
        users=users,
        machines=machines,
        rejected=rejected,
        doubtful=without(doubtful, users, machines, rejected),
        answered=among(users | rejected, union(each.record.answered for each in files.sidecars)),
        inherited=among(_inherited(files, edits) | of_raw.perhaps_added, users) if raw else {},
        review=_review(files, recorded, edits, users, machines),
        raw=raw,
        sidecars=sidecars,
        files=files,
    )


# Rule 1: where things start.


def _start_of_sidecar(sidecar: Sidecar, files: PhotoFiles, recorded: Recorded) -> Words:
    if sidecar.has_record:
        return sidecar.record.users
    if files.has_record:  # Its other keywords are edits.
        return among(sidecar.lists.keywords, recorded.users)
    return sidecar.lists.keywords


def _start_of_photo(sidecar: Sidecar, files: PhotoFiles, recorded: Recorded) -> Words:
    """Return the photo's keywords that the sidecar does not hide. It hides none that it cannot have seen."""
    photo = files.photo
    if files.has_record_of_photo or not photo.lists.keywords:
        return {}
    is_anothers = files.paths.raw_extensions and sidecar.is_named_by_stem(photo.path)
    if sidecar.is_made_by_aia or is_anothers or _is_newer(photo, sidecar):
        shown = photo.lists.keywords
    else:
        shown = photo.lists.showing_through(sidecar.lists)
    return without(shown, recorded.rejected, recorded.machines, photo.machines, leaves(photo.machines))


def _is_newer(photo: Embedded, sidecar: Sidecar) -> bool:
    return os.path.getmtime(photo.path) > sidecar.modified + CLOCK_SLACK


# Rules 2 and 3: an edit of any file counts for all sidecars of that version of the photo.


def _apply_edits(
    version: list[Sidecar], edits: FileEdits, outside: list[Edits], files: PhotoFiles, recorded: Recorded
) -> list[SidecarKeywords]:
    relevant = [edits.of_sidecars.get(sidecar.path, NO_EDITS) for sidecar in version] + outside
    relevant = list(filter(None, relevant))
    gained = union(each.added | each.perhaps_added for each in relevant)
    # Rule 4: a gain outweighs a loss.
    deleted = without(union(each.deleted for each in relevant), gained)
    doubted = without(union(each.perhaps_deleted for each in relevant), gained)

    from_photo = {sidecar.path: _start_of_photo(sidecar, files, recorded) for sidecar in version}
    start = union(_start_of_sidecar(each, files, recorded) | from_photo[each.path] for each in version)
    users = _as_listed(without(start | gained, deleted, doubted), gained, version, files.photo)
    return [
        SidecarKeywords(
            sidecar,
            users,
            gained=among(gained | from_photo[sidecar.path], users),
            lost=deleted | without(sidecar.record.inherited, users),
            is_edited=sidecar.path in edits.of_sidecars,
        )
        for sidecar in version
    ]


def _as_listed(users: Words, gained: Words, version: list[Sidecar], photo: Embedded) -> Words:
    """Return the keywords that some file still holds, in the order and the spelling of the files."""
    if not users:
        return users
    all_lists = [sidecar.lists for sidecar in version] + [photo.lists]
    listed = among(union(lists.keywords for lists in all_lists), users)
    for key, word in without(users, listed).items():
        is_held = any(lists.holds(name, key) for lists in all_lists for name in BY_PRECEDENCE)
        if is_held or key in gained or isinstance(photo, Unreadable):
            listed[key] = word
    # A flat list may hold only the name of a keyword whose path another file has.
    mere_names = leaves(users).difference(*(lists.paths for lists in all_lists))
    return without(listed, mere_names)


# Rule 4: what may have been deleted stays in its lists.


def _in_doubt(files: PhotoFiles, recorded: Recorded, edits: FileEdits, claimed: Words) -> Words:
    """Return what a program may have dropped unasked, and what stands in a list but is nobody's."""
    photo = files.photo
    claimed = claimed | recorded.machines | photo.machines
    listed = union(sidecar.lists.keywords for sidecar in files.sidecars) | photo.lists.keywords
    unclaimed = without(listed, claimed)
    if unclaimed:
        unclaimed = without(unclaimed, pieces(claimed))
    return recorded.doubtful | union(each.perhaps_deleted for each in edits.all()) | unclaimed


# Rule 5: which edits left which of the machine's keywords in place.


def _review(files: PhotoFiles, recorded: Recorded, edits: FileEdits, users: Words, machines: Words) -> Review:
    review = Review(set(), {})
    if not recorded.machines:
        return review
    for sidecar in files.sidecars:
        review.edits.update(sidecar.record.edits)
        for key in machines.keys() & sidecar.record.kept.keys():
            review.kept.setdefault(key, set()).update(sidecar.record.kept[key])
    for each in edits.all():
        new = [f"+{key}" for key in without(among(each.added, users), recorded.users)]
        new += [f"-{key}" for key in among(each.deleted, recorded.users | recorded.machines)]
        if not new:
            continue
        review.edits.update(new)
        for key in among(machines, each.shown):
            review.kept.setdefault(key, set()).update(new)
    return review


# Rule 6: a sidecar that aia makes hides the RAW file's from Immich, so it follows that one's keywords.


def _follow_raw(files: PhotoFiles, raw: PhotoKeywords, recorded: Recorded, edits: FileEdits) -> Edits:
    if not any(sidecar.is_made_by_aia for sidecar in files.sidecars):
        return NO_EDITS
    decided = [recorded.users, recorded.rejected, recorded.doubtful, files.photo.lists.keywords]
    decided += [each.added | each.deleted | each.perhaps_deleted for each in edits.all()]
    gone = without(_inherited(files, edits), raw.users)
    return Edits(perhaps_added=without(raw.users, *decided), perhaps_deleted=gone)


def _inherited(files: PhotoFiles, edits: FileEdits) -> Words:
    """Return the copies of the RAW file's keywords that the user has not since given to the photo itself."""
    copies = union(sidecar.record.inherited for sidecar in files.sidecars)
    return without(copies, files.photo.lists.keywords, *(each.added for each in edits.all()))

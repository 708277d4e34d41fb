"""Plans the changes to a photo's sidecars that tag it, untag it, or accept the machine's keywords."""

from collections.abc import Collection, Iterable

from aia._base.words import fold
from aia.xmp import copies, lists
from aia.xmp.document import storable
from aia.xmp.lists import PATHS, Words, by_key, without
from aia.xmp.photo_keywords import PhotoKeywords
from aia.xmp.record import FILE
from aia.xmp.reviews import Reviews
from aia.xmp.sidecars import Change, Sidecar, is_linked, sidecar_paths


def plan_tagging(found: PhotoKeywords, words: Iterable[str], scope: Collection[str]) -> list[Change]:
    """Make `words` the machine's keywords, in place of its earlier ones whose keys are in `scope`.

    Those that an edit has left in place stay, and those that the user has given or deleted are not added.
    """
    staying = {key: word for key, word in _own(found).items() if key in found.kept or key not in scope}
    new = without(by_key(map(storable, words)), found.rejected, found.users, lists.levels(found.users))
    machines = staying | {key: word for key, word in new.items() if fold(lists.leaf(word)) not in found.users}
    if not machines and found.sidecars[0].modified is None:
        return []
    return _plan(found, machines, {})


def plan_untagging(photo: str, reviews: Reviews) -> list[Change]:
    """Take out the machine's keywords. Those that the user has confirmed become theirs."""
    if not (found := _with_sidecars(photo)):
        return []
    confirmed = reviews.confirmed(photo, found.kept)
    return _plan(found, {}, {key: word for key, word in _own(found).items() if key in confirmed})


def plan_accepting(photo: str) -> list[Change]:
    found = _with_sidecars(photo)
    return _plan(found, {}, _own(found)) if found else []


def _with_sidecars(photo: str) -> PhotoKeywords | None:
    if not sidecar_paths(photo, shared=True):
        return None
    found = PhotoKeywords(photo, shared=True, damaged_ok=True)
    return found if any(sidecar.record.added.get(found.owner) for sidecar in found.sidecars) else None


def _own(found: PhotoKeywords) -> Words:
    """The machine's keywords for this photo, without those for another that shares its sidecar."""
    keys = {key for sidecar in found.sidecars for key in sidecar.record.added.get(found.owner, ())}
    return {key: word for key, word in found.machines.items() if key in keys}


def _plan(found: PhotoKeywords, machines: Words, accepted: Words) -> list[Change]:
    recorded = by_key(word for sidecar in found.sidecars for word in sidecar.record.machines.values())
    others = by_key(
        word
        for each in found.sidecars
        for owner, words in each.record.added.items()
        if owner != found.owner
        for word in words.values()
    )
    changes = []
    for sidecar, (gained, _) in zip(found.sidecars, found.photo_edits, strict=True):
        shown = without(recorded, lists.missing(sidecar.xmp, recorded))
        if not (machines or shown or sidecar.record.version):
            continue
        before = bytes(sidecar.xmp) if sidecar.modified is not None else None
        staying = machines | accepted | without(others, found.rejected)
        _update(found, sidecar, machines, accepted, gained, without(recorded, staying), staying)
        content = None if _is_needless(found, sidecar) else bytes(sidecar.xmp)
        if content != before:
            added, removed = without(machines, shown), without(shown, staying, found.rejected)
            words = list(added.values()), list(removed.values()), list(accepted.values())
            changes.append(Change(sidecar.path, found.photo, content, *words, is_new=before is None))
    return changes


def _update(
    found: PhotoKeywords,
    sidecar: Sidecar,
    machines: Words,
    accepted: Words,
    gained: Words,
    gone: Words,
    staying: Words,
) -> None:
    xmp, record, owner = sidecar.xmp, sidecar.record, found.owner
    users, had_paths = found.users | accepted, bool(xmp.get(PATHS))
    outdated = without(without(lists.keywords(xmp), found.not_users), users, lists.levels(users))
    lists.remove(xmp, (gone | outdated).values(), (staying | users).values())
    # aia's own list of paths follows the names that the user adds.
    mirrored = found.users_in(sidecar) if PATHS in record.created else {}
    new = without(mirrored, by_key(xmp.get(PATHS))) | gained | lists.missing(xmp, machines)
    lists.add(xmp, list(new.values()) if had_paths else list((new | machines).values()))
    if xmp.get(PATHS) and not had_paths and PATHS not in record.created:
        record.created.append(PATHS)

    record.added = {each: without(words, found.rejected, accepted) for each, words in record.added.items()}
    record.added[owner] = machines
    record.rejected, record.kept = found.rejected, found.kept
    record.seen = {key: word for key, word in lists.keywords(xmp).items() if key in users}
    if found.readable and not found.is_stripped(sidecar):
        record.embedded[owner] = found.embedded
        if FILE in record.created and record.copied.keys() <= {owner}:
            record.copied[owner] = copies.follow_photo(found.inside, xmp, record.copied.get(owner, ""))
    if PATHS in record.created and not record.machines:
        lists.drop_paths_if_needless(xmp)
        record.created.remove(PATHS)
    record.write(xmp)


def _is_needless(found: PhotoKeywords, sidecar: Sidecar) -> bool:
    """Whether aia made the sidecar, and the photo now says all that it does."""
    record = sidecar.record
    return (
        FILE in record.created
        and not (record.machines or record.rejected)
        and lists.all_keywords(sidecar.xmp).keys()
        == without(lists.all_keywords(found.inside), found.inside_record.machines).keys()
        and copies.holds_only_copies(found.inside, sidecar.xmp)
        and not is_linked(sidecar.path)  # its other name would keep the keywords
    )

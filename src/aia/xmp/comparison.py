"""Compares the lists of one file with those that a record has noted: the list that changed decides.

Programs also change lists unasked. Such changes are told apart here, and are no edits.
"""

from dataclasses import dataclass, field

from aia.xmp import programs
from aia.xmp.document import Xmp
from aia.xmp.lists import BY_PRECEDENCE, FLAT, IPTC, PATHS, TAGS, Lists
from aia.xmp.remnants import as_path
from aia.xmp.words import Words, among, leaf, leaves, levels, union, without


@dataclass(frozen=True)
class Edits:
    """The edits of one file.

    Attributes
    ----------
    added, deleted : Words
    perhaps_added, perhaps_deleted : Words
        These changes may be a program's own doing.
    shown : Words
        The keywords that the file showed to whoever edited it.
    """

    added: Words = field(default_factory=dict)
    deleted: Words = field(default_factory=dict)
    perhaps_added: Words = field(default_factory=dict)
    perhaps_deleted: Words = field(default_factory=dict)
    shown: Words = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.added or self.deleted or self.perhaps_added or self.perhaps_deleted)


NO_EDITS = Edits()


def with_start_of_tags(before: Lists, now: Lists, photo: Lists) -> Lists:
    """If a file has gained the list TAGS, add to its earlier lists what the program started that one from."""
    if TAGS in before or TAGS not in now:
        return before
    merged = photo.entries | before.entries
    shown = next((merged[name] for name in BY_PRECEDENCE if name in merged), {})
    return Lists(before.entries | {TAGS: shown})


@dataclass(frozen=True)
class Comparison:
    """Two states of a file's lists, with its document, and with `machines` and `unread` of the record."""

    before: Lists
    now: Lists
    xmp: Xmp
    machines: Words
    unread: dict[str, set[str]]

    def edits(self) -> Edits:
        added = self._added()
        losses = self._losses()
        deleted = union(without(lost, self._perhaps_never_shown(name)) for name, lost in losses.items())
        moved_into_a_hierarchy = among(self.before.names, leaves(self.now.paths))
        return Edits(
            added=added,
            deleted=deleted | moved_into_a_hierarchy,
            perhaps_added=self._levels_perhaps_typed(),
            perhaps_deleted=without(union(losses.values()), deleted),
            shown=self._shown(added, losses),
        )

    def _has_changed(self, name: str) -> bool:
        return self.now[name].keys() != self.before[name].keys()

    def _shown(self, added: Words, losses: dict[str, Words]) -> Words:
        """Whoever edited has seen what the lists hold that gained or lost a keyword."""
        now = self.now
        shown: Words = {}
        for name in now.entries:
            gains = without(now.held_in(name, added), self.before.held_in(name, added))
            if gains or losses.get(name):
                shown |= now.held_in(name, now.keywords)
        return shown

    def _added(self) -> Words:
        before = self.before
        now = self.now
        added = without(now[TAGS], before[TAGS])
        if not before[TAGS] and now[TAGS] == now[PATHS] and programs.ever_saved_by_digikam(self.xmp):
            added = without(added, before[PATHS])  # digiKam has filled an empty list from the next one.
        added |= without(now[PATHS], before.entries.get(PATHS, before[FLAT]))
        if self._has_changed(FLAT):
            added |= without(now.names, before.keywords, leaves(before.paths))
            added |= without(now.paths, now[PATHS], now[TAGS], before[FLAT])  # Some put paths in that list.
            added |= self._names_typed_again()
        added = among(added, now.keywords)
        if IPTC in before:
            added |= without(now[IPTC], before[IPTC], levels(now.paths))
        return added

    def _names_typed_again(self) -> Words:
        """Return the flat list's new names that only TAGS had. digiKam would have put them in PATHS too."""
        now = self.now
        hierarchies = [key for key in now.paths if "|" in key]
        return without(among(now[FLAT], now[TAGS]), self.before[FLAT], now[PATHS], levels(hierarchies))

    def _losses(self) -> dict[str, Words]:
        """Return the keywords that each list has lost."""
        losses = {name: self._lost_from(name) for name in self.before.entries}
        if FLAT in losses and PATHS in losses:
            # A name that went with one path says nothing of another path that ends in the same name.
            explained = set(map(leaf, losses[PATHS]))
            namesakes = [key for key in self.now[PATHS] if leaf(key) in explained]
            losses[FLAT] = without(losses[FLAT], namesakes)
        return losses

    def _lost_from(self, name: str) -> Words:
        now = self.now
        held_before = self.before.held_in(name, self.before.keywords)
        split_at_slashes = [key for key in held_before if now.holds(name, as_path(key))]
        lost = without(held_before, now.held_in(name, held_before), split_at_slashes)
        if name not in now and name != FLAT:
            # A program may drop a list that it does not know. The flat one still has the user's keywords.
            return without(lost, now.keywords, now.held_in(FLAT, without(lost, self.machines)))
        if name == PATHS and all("|" in key for key in now[PATHS]):
            # Some programs list there only the keywords that have several levels.
            return without(lost, self._flat_keywords())
        return lost

    def _flat_keywords(self) -> Words:
        """Return the flat list's keywords, without those that Lightroom or darktable list only as levels."""
        keywords = among(self.now[FLAT], self.now.keywords)
        if programs.last_saved_with_levels(self.xmp):
            return without(keywords, levels(self.now[PATHS]))
        return keywords

    def _perhaps_never_shown(self, name: str) -> set[str]:
        """Return the user's keywords that the program which saved a list may have dropped unseen."""
        keys = set()
        # It has not read what aia wrote, if none of that is left.
        unread = self.unread.get(name, set())
        if not any(self.now.holds(name, key) for key in (*self.machines, *unread)):
            keys |= unread
        # darktable and digiKam read one list, and replace the others with it.
        if programs.may_have_read_one_list(self.xmp):
            before = self.before
            first = next((each for each in BY_PRECEDENCE if before[each]), FLAT)
            keys.update(without(before.keywords, before.held_in(first, before.keywords)))
        return keys - self.machines.keys()

    def _levels_perhaps_typed(self) -> Words:
        """Return the names in the flat list that are levels of a path, and may be keywords all the same."""
        before = self.before
        now = self.now
        parents = without(now[FLAT], now.keywords, leaves(now.paths))
        earlier_keywords = among(parents, before.names)
        levels_of_new_paths = levels(without(now.paths, before.paths))
        new = without(among(parents, levels(now.keywords)), before[FLAT], levels_of_new_paths)
        has_every_level = levels(among(now[PATHS], now.keywords)) <= now[FLAT].keys()
        if new and has_every_level and self._was_saved_with_levels():
            return earlier_keywords
        return earlier_keywords | new

    def _was_saved_with_levels(self) -> bool:
        """Lightroom and darktable list every level, and would have put a typed one among the paths too."""
        xmp = self.xmp
        if self._has_changed(PATHS) or self._has_changed(TAGS):  # Then another program may have saved last.
            return programs.ever_saved_by_darktable(xmp) or programs.ever_saved_by_lightroom(xmp)
        return programs.last_saved_with_levels(xmp)

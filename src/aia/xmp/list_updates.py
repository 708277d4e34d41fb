"""Brings the lists of one sidecar in line, so that every program shows the same keywords."""

from aia.xmp import list_writing
from aia.xmp.document import tag_of
from aia.xmp.embedded import Embedded
from aia.xmp.list_writing import SEPARATORS, form_of
from aia.xmp.lists import BY_PRECEDENCE, FLAT, PATHS, TAGS, Lists
from aia.xmp.record import FILE
from aia.xmp.remnants import put_together
from aia.xmp.sidecars import Sidecar
from aia.xmp.words import Words, among, levels, without


class ListUpdate:
    """Edits a sidecar's document.

    Attributes
    ----------
    lists : Lists
        The lists as they now are.
    created : list of str
        The names of the lists that aia has made, and would remove again.
    """

    def __init__(
        self, sidecar: Sidecar, photo: Embedded, users: Words, machines: Words, doubtful: Words
    ) -> None:
        self.lists = sidecar.lists
        self.created = [name for name in sidecar.record.created if name != FILE]
        self._sidecar = sidecar
        self._xmp = sidecar.xmp
        self._photo = photo
        self._users = users
        self._machines = machines
        self._doubtful = doubtful

    def remove(self, words: Words) -> None:
        staying = self._users | self._machines | among(self._doubtful, self.lists.keywords)
        unwanted = without(words, staying)
        if unwanted:
            list_writing.remove(self._xmp, unwanted, staying)
            self._read_again()

    def add(self, words: Words) -> None:
        """Add to every list that is there, and make those without which a program would not see them."""
        if not words:
            return
        # A name of the user's must not pass for a level of a new path.
        users_names = among(self.lists.names, self._users)
        words = among(users_names, levels(words)) | words
        for name in (FLAT, *SEPARATORS):
            if name in self._xmp:
                list_writing.add(self._xmp, name, self._missing_in(name, words))
        for name in self._lacking_lists():
            self._make_list(name)
        self._read_again()

    def hide_photos_keywords(self, rejected: Words) -> None:
        """A keyword of the photo that was deleted must not show through a sidecar that lacks a list."""
        photo = self._photo
        marked_copies = without(photo.machines, rejected)
        if not without(photo.lists.keywords, self._users, self._machines, marked_copies):
            return
        for name in self._lacking_lists():
            self._make_list(name)
            if name not in self._xmp:
                self._xmp.set_empty(name, form_of(name))
        self._read_again()

    def restore_lists(self) -> None:
        """Remove the lists that aia has made, if the sidecar then means what it does now."""
        original = self.lists.only(set(BY_PRECEDENCE).difference(self.created))
        from_photo = without(self._photo.lists.showing_through(original), self._photo.machines)
        if self.created and (original.keywords | from_photo).keys() == self._users.keys():
            for name in self.created:
                self._xmp.remove(tag_of(name))
            self._read_again()

    def give_up_lists(self) -> None:
        """Leave aia's lists to the user. That of paths goes if it only repeats the flat one."""
        if PATHS in self.created and PATHS not in self._photo.lists and self._paths_repeat_names():
            self._xmp.remove(tag_of(PATHS))
            self._read_again()
        self.created = []

    def _paths_repeat_names(self) -> bool:
        paths = set(self._xmp.get(PATHS))
        return bool(paths) and paths == set(self._xmp.get(FLAT))

    def _missing_in(self, name: str, words: Words) -> Words:
        if name == TAGS and not self.lists[TAGS] and without(self._users, words):
            # To Immich an empty list hides the user's other keywords, while digiKam reads on. Both views
            # stay as they are until the user gives a keyword.
            return self._users | words if among(words, self._users) else {}
        return without(words, self.lists.held_in(name, words))

    def _lacking_lists(self) -> list[str]:
        """Immich would prefer the photo's TAGS. Otherwise none is made, since Lightroom lets it go stale."""
        needs_tags = TAGS in self._photo.lists or TAGS in self._sidecar.lists
        names = [FLAT, PATHS, TAGS] if needs_tags else [FLAT, PATHS]
        return [name for name in names if name not in self._xmp]

    def _make_list(self, name: str) -> None:
        """A new list hides others, so it holds all that they do."""
        words = among(self.lists.keywords, self._doubtful) | self._users | self._machines
        if name == FLAT:  # It keeps the order and the parents that the photo lists.
            list_writing.add(self._xmp, name, among(self._photo.lists[FLAT], levels(words)))
        list_writing.add(self._xmp, name, words)
        if name not in self.created and not self._sidecar.lists[name]:
            self.created.append(name)

    def _read_again(self) -> None:
        if self._xmp.is_changed:
            known = self._machines | self._users | self._doubtful
            self.lists = put_together(Lists.read(self._xmp), known, self._xmp)

"""What a person meant by their edits of one photo, worked out from the steps and never by aia.

Some histories leave the same files as another history with another meaning. Each such case is named here.
"""

from typing import NamedTuple

from xmp.programs import HIERARCHY, KEYWORD_LISTS, MICROSOFT, SUBJECT, TAGS_LIST, Document, FlatEditor, Immich

# What darktable and digiKam make of a keyword with a comma or a slash is the same keyword to a person.
SAME_AS = {"Paris": "Paris, France", "AC|DC": "AC/DC"}


def as_meant(keywords):
    return {SAME_AS.get(keyword, keyword) for keyword in keywords}


class Place(NamedTuple):
    file: str
    list_name: str
    word: str


def places_in(folder):
    """Return every keyword of every list. In the flat list, a level of a path is no keyword."""
    places = set()
    for path in folder.iterdir():
        document = Document.of_file(path)
        entries = {name: {entry.replace("/", "|") for entry in document[name]} for name in KEYWORD_LISTS}
        paths = {entry for name in KEYWORD_LISTS if name != SUBJECT for entry in entries[name]}
        levels = {level for entry in paths if "|" in entry for level in entry.split("|")}
        entries[SUBJECT] -= levels - paths
        places |= {Place(path.name, name, word) for name in entries for word in as_meant(entries[name])}
    return places


def words_of(places):
    return {place.word for place in places}


def words_in_sidecars(folder):
    return words_of(place for place in places_in(folder) if place.file.endswith(".xmp"))


def has_record(folder):
    return any(b"RecordVersion" in path.read_bytes() for path in folder.glob("*.xmp"))


def has_empty_tags_list(folder):
    documents = map(Document.of_file, folder.glob("*.xmp"))
    return any(TAGS_LIST in document and not document[TAGS_LIST] for document in documents)


class Edit(NamedTuple):
    word: str
    is_noticeable: bool
    left_in_place: set


class Person:
    """Follows a history.

    Attributes
    ----------
    given, deleted, machines : set
        The keywords that are the person's, that they have deleted, and that are the machine's.
    may_stay : set
        Those that are not the person's, though the files cannot show it. In doubt, a keyword is kept.
    may_linger : set
        Deleted ones that a program might as well have dropped. They may stay in a list, but must not train.
    may_go : set
        The person's keywords whose files look exactly as after a deletion.
    """

    def __init__(self, folder):
        self.folder = folder
        self.given = set()
        self.deleted = set()
        self.machines = set()
        self.may_stay = set()
        self.may_linger = set()
        self.may_go = set()
        self.typed_in = {}
        # The state at aia's last write, if it left a record, and the edits since.
        self.recorded_own = set()
        self.recorded_machines = set()
        self.recorded_places = set()
        self.recorded_empty_list = False
        self.edits = []
        self.spread = set()

    def edit(self, program, add=(), delete=()):
        shown = as_meant(program.shown())
        edited_before = {edit.word for edit in self.edits}
        before = places_in(self.folder)
        program.save(add, [keyword for keyword in program.shown() if as_meant([keyword]) & set(delete)])
        after = places_in(self.folder)

        # aia may be holding a keyword for the person's already.
        unnoticeable = (self.may_stay | self.given).intersection(add)
        if isinstance(program, FlatEditor) and "Nature|night" in words_of(before):
            unnoticeable.add("Nature")  # It may be a mere level, so it is kept and confirms nothing.
        for word in add:
            self._note_added(word, program)
        for word in delete:
            self._note_deleted(word, after)
        if has_record(self.folder):
            self.edits += [
                Edit(word, word not in unnoticeable, shown & self.machines) for word in (*add, *delete)
            ]
        self._note_side_effects(dropped=words_of(before - after) - shown, spread=words_of(after - before))
        if program.file.suffix == ".xmp" and b"RecordVersion" not in program.file.read_bytes():
            self._note_sidecar_without_record(program, add, delete)
        self._note_doubtful_deletions(program)
        if isinstance(program, Immich) and self.recorded_empty_list and has_empty_tags_list(self.folder):
            self.may_stay.update(delete)  # The list is again as aia saw it.
        if isinstance(self.typed_in.get("Nature"), FlatEditor) and "Nature" not in shown.union(add):
            self.may_go.add("Nature")  # The program took it for a level, and has saved its own.
        changes_nothing = edited_before.issuperset([*add, *delete])  # It at most undoes an earlier edit.
        if isinstance(program, Immich) and changes_nothing and "Nature|night" in self.recorded_machines:
            # Its signature hides that of the program which listed the level, so someone may have typed it.
            self.may_stay.add("Nature")

    def confirmed(self):
        """Return the machine's keywords that a lasting edit has left in place, and those that any has."""
        surely = set()
        perhaps = set()
        recorded = self.recorded_own | self.recorded_machines
        for edit in self.edits:
            perhaps |= edit.left_in_place
            is_lasting = edit.word in (self.deleted if edit.word in recorded else self.given)
            if (
                is_lasting
                and edit.is_noticeable
                and edit.word not in self.may_stay | self.may_linger | self.may_go
            ):
                surely |= edit.left_in_place
        return surely & self.machines - self.may_go, perhaps & self.machines

    def note_write(self, offered=(), accepts=False):
        """Note what a command of aia's should have made of the keywords."""
        surely, perhaps = self.confirmed()
        own = self.machines if accepts else surely
        self.given |= own
        self.may_stay |= perhaps - own
        self.recorded_places = places_in(self.folder)
        self.recorded_empty_list = has_empty_tags_list(self.folder)
        in_files = words_of(self.recorded_places)
        # The machine may offer a keyword again if the files never showed that it was deleted.
        self.deleted -= self.may_stay - in_files
        self.may_stay &= in_files
        self.given -= self.may_go - in_files
        self.may_go &= self.given
        self.machines = set(offered) & words_in_sidecars(self.folder) - self.given - self.deleted
        self.machines -= self.may_stay | self.may_linger
        self.edits = []
        self.spread = set()
        self.recorded_own = self.given - self.may_go
        self.recorded_machines = set(self.machines)
        if not has_record(self.folder):
            self.recorded_own = set()
            self.may_stay |= self.may_linger

    def _note_added(self, word, program):
        self.may_go.discard(word)
        if any(edit.word == word for edit in self.edits):
            # If it was deleted from more lists than it is now added to, the others still show the deletion.
            self.may_go.add(word)
        # In digiKam's flat list, only what follows a slash is left.
        list_name = HIERARCHY if "/" in word else SUBJECT
        if has_record(self.folder) and Place(program.file.name, list_name, word) in self.recorded_places:
            self.may_go.add(word)  # It only undoes what a program had dropped since aia looked.
        for words in (self.deleted, self.machines, self.may_stay, self.may_linger):
            words.discard(word)
        self.given.add(word)
        self.typed_in[word] = program

    def _note_deleted(self, word, places):
        self.given.discard(word)
        self.machines.discard(word)
        is_recorded = word in self.recorded_own | self.recorded_machines
        was_added_since = any(edit.word == word for edit in self.edits)
        if is_recorded and not was_added_since and word not in self.spread:
            self.deleted.add(word)
        elif word in words_of(places):
            # A keyword that one list has and another lacks may as well be new in the first.
            self.may_stay.add(word)

    def _note_side_effects(self, dropped, spread):
        """A program that reads one list overwrites the others, and so drops and revives keywords unasked."""
        revived = spread - self.given - self.machines
        self.spread |= spread & self.recorded_own
        self.may_go |= dropped
        self.may_stay |= revived
        self.deleted -= revived
        if dropped or revived:
            self.may_stay |= self.machines

    def _note_sidecar_without_record(self, program, add, delete):
        """Nothing says what such a sidecar started from."""
        self.may_stay |= set(delete)
        # If it is newer than the photo, it seems to have deleted the photo's keywords that it lacks.
        in_photo = words_of(place for place in places_in(self.folder) if place.file == program.photo.name)
        self.may_go |= in_photo - as_meant(program.shown())
        if "darktable:xmp_version" in Document.of_file(program.file):
            # darktable starts with a copy of Lightroom's, if there is one, and makes a keyword of each level.
            self.may_go |= set(add) & (self.recorded_machines | {"Nature"})
            if {"Paris", "Paris, France"} <= set(Document.of_file(program.file)[HIERARCHY]):
                self.may_stay.add("Paris, France")  # It has cut the photo's, and made two keywords of one.
            if MICROSOFT in Document.of_file(program.file):
                # If digiKam came first, darktable copied nothing, and the machine's keywords were typed.
                in_file = words_of(each for each in places_in(self.folder) if each.file == program.file.name)
                self.may_stay |= in_file & self.recorded_machines - self.given

    def _note_doubtful_deletions(self, program):
        file = program.file.name
        lists = {place.list_name for place in self.recorded_places if place.file == file}
        shows_machines = self.recorded_machines & as_meant(program.shown())
        for word in self.deleted & {edit.word for edit in self.edits}:
            # A program that never read what aia wrote would have saved the same.
            if not shows_machines and word in self.recorded_own and self.typed_in.get(word) is not program:
                self.may_linger.add(word)
            # So would one that reads another list than the one that had the keyword.
            if any(Place(file, name, word) not in self.recorded_places for name in lists - {SUBJECT}):
                self.may_linger.add(word)

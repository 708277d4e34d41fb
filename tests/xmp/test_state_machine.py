"""Random histories of one photo, in which aia's commands alternate with edits in other programs.

After every step:

1. No keyword that the person gave is gone, or hidden by aia from any program.
2. None that they deleted is back, or trains as present.
3. `untag` would leave exactly their own.

`xmp.person` names the histories that the files cannot tell apart, and what is allowed in each.
AIA_HISTORIES sets how many histories are tried.
"""

import os
import random
import shutil

import pytest
import tifffile
from xmp.managers import accept, answer, later, new_photo, reviewed, tag, trains_as_present, untag
from xmp.person import Person, as_meant, has_record, words_in_sidecars
from xmp.programs import (
    HIERARCHY,
    SUBJECT,
    TAGS_LIST,
    Darktable,
    Digikam,
    DigikamToBoth,
    Document,
    FlatEditor,
    Immich,
    Lightroom,
    all_levels,
    embed,
)

HISTORIES = int(os.environ.get("AIA_HISTORIES", 120))
PARTS = 2
STEPS = 16
STEP_WEIGHTS = {
    "add": 8,
    "delete": 7,
    "save": 3,
    "add a name": 2,
    "annotate": 7,
    "annotate --only": 2,
    "untag": 2,
    "accept": 1,
    "answer": 2,
}
WORDS = {"dog", "cat", "beach", "sky", "Nature", "Nature|night", "Pets|Rex", "Paris, France", "AC/DC"}


class History:
    def __init__(self, seed, folder):
        self.random = random.Random(seed)
        self.folder = folder / "library"
        self.trial_folder = folder / "trial"
        self.folder.mkdir()
        self.steps = [f"seed {seed}"]
        self.person = Person(self.folder)
        self.photo = self.folder / self.random.choice(["a.jpg", "a.nef"])
        self.naming = self.random.choice(["auto", "auto", "full"])
        kinds = [Lightroom, Darktable, self.random.choice([Digikam, DigikamToBoth]), Immich]
        self.programs = [kind(self.photo) for kind in kinds]
        self.editors = self.random.sample(self.programs, self.random.randint(1, 4))
        self.lent = {program: set() for program in self.programs}  # What each shows only thanks to aia.
        self.make_photo(self.some_words(0, 2))

    def some_words(self, least, most):
        return self.random.sample(sorted(WORDS), self.random.randint(least, most))

    def make_photo(self, words):
        document = Document()
        document["xmp:Rating"] = "1"
        names = self.random.choice([[], [HIERARCHY], [HIERARCHY, TAGS_LIST]])
        if not names:
            words = [word for word in words if "|" not in word]
        document[SUBJECT] = all_levels(words)
        for name in names:
            document[name] = words if name == HIERARCHY else [word.replace("|", "/") for word in words]
        if self.photo.suffix == ".jpg":
            embed(new_photo(self.photo), document)
        else:
            packet = bytes(document)
            tifffile.imwrite(self.photo, [[0]], dtype="u1", extratags=[(700, "B", len(packet), packet)])
        self.person.given = set(words)
        self.steps.append(f"{self.photo.name} has {words} in {[SUBJECT, *names]}; naming {self.naming}")

    def step(self):
        for path in self.folder.iterdir():
            later(path, -60)
        (kind,) = self.random.choices(list(STEP_WEIGHTS), list(STEP_WEIGHTS.values()))
        if kind in ("add", "delete", "save"):
            self.edit(kind, self.random.choice(self.editors))
        elif kind == "answer":
            self.answer()
        elif kind == "add a name":
            self.add_to_flat_list()
        else:
            self.command(kind)
        self.check_training()
        self.check_what_untag_would_leave()

    def edit(self, kind, program):
        shown = as_meant(program.shown())
        candidates = {"add": WORDS - shown, "delete": WORDS & shown, "save": set()}[kind]
        if not candidates:
            self.steps.append(f"{program} saves")
            self.person.edit(program)
            return
        word = self.random.choice(sorted(candidates))
        self.steps.append(f"{program}: {kind} {word}")
        self.person.edit(program, **{kind: [word]})

    def add_to_flat_list(self):
        editor = FlatEditor(self.photo)
        word = self.random.choice(["Nature", "Nature", "cat"])
        # Only against a fresh record can a name that was typed be told from a level of a path.
        is_fresh = has_record(self.folder) and not self.person.edits
        if is_fresh and editor.file.exists() and word not in editor.names():
            self.steps.append(f"{editor}: add {word}")
            self.person.edit(editor, add=[word])

    def answer(self):
        """Its keyword is none of WORDS, of which it must change nothing."""
        yes = self.random.random() < 0.5
        self.steps.append(f"aia review: {yes}")
        before = self.views()
        if answer(self.photo, "Taught", yes, self.naming):
            self.person.note_write(self.person.machines)
        self.check_views(before, set())
        assert reviewed(self.photo).answers == {"Taught": yes}

    def command(self, name):
        person = self.person
        annotates = name.startswith("annotate")
        words = self.some_words(0, 3) if annotates else []
        sought = WORDS
        if name == "annotate --only":
            sought = {*words, *self.some_words(1, 2)}
            name += f" {sorted(sought)}"
        self.steps.append(f"aia {name} {words}")
        before = self.views()
        typed = {edit.word for edit in person.edits if edit.is_noticeable}
        new = typed & person.given - person.recorded_own - person.may_go
        if annotates:
            writes = tag(self.photo, *words, naming=self.naming, vocabulary=sought)
        elif name == "accept":
            writes = accept(self.photo)
        else:
            writes = untag(self.photo)
        if writes or annotates:
            staying = person.machines - sought
            person.note_write(staying.union(words), accepts=name == "accept")
        self.check_views(before, new if writes else set())

    def views(self):
        return {program: as_meant(program.shown()) for program in self.programs}

    def check_views(self, before, new):
        person = self.person
        is_recorded = has_record(self.folder)
        for program, shown in self.views().items():
            hidden = before[program] & person.given - person.may_go - shown
            if not is_recorded:  # The files are again as they would be without aia.
                hidden -= self.lent[program]
            assert not hidden, f"hidden from {program}"
            back = (shown - before[program]) & person.deleted - person.may_stay - person.may_linger
            assert not back, f"back in {program}"
            if is_recorded and program.file.suffix == ".xmp" and program.file.exists():
                assert not new - shown, f"not brought to {program}"
            self.lent[program] |= shown - before[program]

    def check_training(self):
        person = self.person
        present = as_meant(trains_as_present(self.photo)) & WORDS
        surely, perhaps = person.confirmed()
        assert not (person.given | surely) - person.may_go - present, "does not train"
        assert not present - person.given - perhaps - person.may_stay, "trains as present"

    def check_what_untag_would_leave(self):
        person = self.person
        shutil.rmtree(self.trial_folder, ignore_errors=True)
        shutil.copytree(self.folder, self.trial_folder)
        photo = self.trial_folder / self.photo.name
        changes = untag(photo)
        surely, perhaps = person.confirmed()
        present = as_meant(trains_as_present(photo)) & WORDS
        assert not (person.given | surely) - person.may_go - present, "untag loses it"
        allowed = person.given | perhaps | person.may_stay | person.may_linger
        assert not present - allowed, "untag makes it the person's"
        left = words_in_sidecars(self.trial_folder) & WORDS
        # Where there is nothing of the machine's, untag writes nothing.
        assert not left - allowed - (set() if changes else person.deleted), "untag leaves it"


@pytest.mark.parametrize("part", range(PARTS))
def test_no_history_loses_a_keyword(tmp_path, part):
    for seed in range(part, HISTORIES, PARTS):
        folder = tmp_path / str(seed)
        folder.mkdir()
        history = History(seed, folder)
        try:
            for _ in range(STEPS):
                history.step()
        except AssertionError as error:
            error.add_note("\n".join(history.steps))
            raise
        shutil.rmtree(folder)

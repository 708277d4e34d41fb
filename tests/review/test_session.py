"""Answers on their way through the sidecars into a model."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import aia
from aia.cli._library import Source
from aia.cli.review import open_session
from aia.labels.sources import read_labels
from aia.xmp.changes import Verdict, verdict_on
from aia.xmp.document import Xmp
from aia.xmp.names import SidecarFinder
from aia.xmp.photo_keywords import read_keywords


def opened(library):
    session = open_session(Source(library.model, 1, None, no_cache=False), library.folder)
    session.marks.scan(len(session.photos))
    return session


def shows(library, session, word):
    return np.array([word in library.truth[Path(path).name] for path in session.photos.paths])


def teach(library, session, word, rounds=4):
    applies = shows(library, session, word).tolist()
    session.answer(word, {applies.index(True): True})
    for _ in range(rounds):
        cards = session.questions(word, "", [])["cards"]
        session.answer(word, {card["photo"]: applies[card["photo"]] for card in cards})


def found(path):
    return read_keywords(str(path), SidecarFinder())


def tag(path, *words):
    """Add keywords as another program would."""
    sidecar = Path(f"{path}.xmp")
    document = Xmp(sidecar.read_bytes()) if sidecar.exists() else Xmp()
    for name in "dc:subject", "lr:hierarchicalSubject":
        document.set(name, [*document.get(name), *words])
    sidecar.write_bytes(bytes(document))


def test_train_learns_a_keyword_from_answers_alone(library, run, tmp_path):
    session = opened(library)
    teach(library, session, "night")
    result = run("train", library.folder, "-o", tmp_path / "new.aia")
    assert "no fair sample to measure on: night (" in result.stdout
    assert "are right" not in result.stdout
    model = aia.load(tmp_path / "new.aia")
    assert model.vocabulary == ["night"]
    assert sum(model.quality["answers"]["night"].values()) == 33
    given = model.scores(session.photos.paths)[:, 0] >= 0.35
    assert (given == shows(library, session, "night")).mean() > 0.93
    with pytest.raises(aia.InputError, match="precision needs tagged photos"):
        model.cut_offs(0.9)
    unasked = [photo for photo in range(100) if photo not in session.marks.verdicts("night")]
    assert abs(opened(library).questions("night", "", [])["photos"] - given[unasked].sum()) <= 3


@pytest.mark.parametrize("noes", [0, 30])
def test_five_yeses_from_one_occasion_spread_nothing(library, run, tmp_path, noes):
    session = opened(library)
    others = np.flatnonzero(~shows(library, session, "night")[10:])[::2][:noes] + 10
    session.answer("Rex", dict.fromkeys(range(5), True) | dict.fromkeys(others.tolist(), False))
    assert session.questions("Rex", "", [])["photos"] == 0
    assert "Held back" in run("train", library.folder, "-o", tmp_path / "new.aia").stdout
    model = aia.load(tmp_path / "new.aia")
    assert not any(model.annotate(path, top=1) for path in session.photos.paths[::5])


def test_yeses_from_one_occasion_do_not_raise_a_known_keyword(more_scenes):
    images, keywords = more_scenes
    lacking = [row for row in range(70, 100) if "sea" not in keywords[row]][:5]
    answers = [{"sea": True} if row in lacking else None for row in range(100)]
    occasions = ["one" if row in lacking else None for row in range(100)]
    tags = [*keywords[:70], *[None] * 30]
    model = aia.Annotator().fit(images, tags, answers=answers, occasions=occasions)
    assert model.scores([images[row] for row in lacking])[:, model.vocabulary.index("sea")].max() < 0.35


def test_answers_release_a_name(library, run, tmp_path):
    session = opened(library)
    night = shows(library, session, "night")
    tag(session.photos.paths[night.argmax()], "Pets|Rex")
    run("train", library.folder, "-o", library.model, "--no-by-folder")
    session = opened(library)
    (row,) = session.overview()["keywords"]
    assert row["held_back"] == "names or places"
    for _ in range(3):
        cards = session.questions("pets | rex", "", [])["cards"]
        session.answer("pets | rex", {card["photo"]: bool(night[card["photo"]]) for card in cards})
    assert session.overview()["keywords"][0]["held_back"] == ""
    assert session.train()["loss"] == ""
    session.replace()
    model = aia.load(library.model)
    assert model.quality["held_back"] == {}
    assert ((model.scores(session.photos.paths)[:, 0] >= 0.35) == night).mean() > 0.9


def test_an_answer_speaks_of_its_keyword_alone(library, run):
    run("annotate", library.model, library.folder, "--write-xmp", "--top", 2)
    session = opened(library)
    path = session.photos.paths[0]
    first, second = found(path).machines
    session.answer("night", {0: True})
    session.answer(first, {0: False})
    labels = read_labels(library.folder)
    assert labels.images == []
    assert labels.library.circumstances.answers == {Path(path): {"night": True, first: False}}
    run("annotate", library.model, library.folder, "--write-xmp", "--top", 2, "--only-untagged")
    assert list(found(path).machines) == [second]
    run("untag", library.folder)
    assert Xmp(Path(f"{path}.xmp").read_bytes()).get("dc:subject") == ["night"]
    assert read_labels(library.folder).library.circumstances.answers == labels.library.circumstances.answers


@pytest.mark.parametrize("yes", [True, False])
@pytest.mark.parametrize("before", [Verdict.NONE, Verdict.MACHINES, Verdict.GIVEN, Verdict.YES, Verdict.NO])
def test_undo_brings_back_what_was(library, run, before, yes):
    session = opened(library)
    path = session.photos.paths[0]
    if before is Verdict.MACHINES:
        run("annotate", library.model, path, "--write-xmp", "--only", "sea", "--top", 1)
    elif before is Verdict.GIVEN:
        tag(path, "sea")
    elif before is not Verdict.NONE:
        session.answer("sea", {0: before is Verdict.YES})
    session.answer("sea", {0: yes})
    assert verdict_on(found(path), "sea") is (Verdict.YES if yes else Verdict.NO)
    assert ("sea" in Xmp(Path(f"{path}.xmp").read_bytes()).get("dc:subject")) == yes
    session.undo()
    assert verdict_on(found(path), "sea") is before
    assert Path(f"{path}.xmp").exists() == (before is not Verdict.NONE)


def test_undo_leaves_another_programs_later_word(library):
    session = opened(library)
    session.answer("sea", {0: False})
    tag(session.photos.paths[0], "sea")
    session.undo()
    assert list(found(session.photos.paths[0]).users) == ["sea"]


def test_the_model_is_replaced_only_on_request_and_without_loss(library, run, tmp_path):
    stored = library.model.read_bytes()
    session = opened(library)
    teach(library, session, "night")
    assert session.train()["loss"] == "it learned from a table or from class folders"
    with pytest.raises(aia.InputError, match="stays as it is: it learned from a table"):
        session.replace()
    assert library.model.read_bytes() == stored

    shutil.copytree(library.folder / "trip 0", tmp_path / "more", ignore=shutil.ignore_patterns("*.xmp"))
    tag(tmp_path / "more/000.jpg", "elsewhere")
    run("train", tmp_path, "-o", library.model, "--no-by-folder")
    assert opened(library).train()["loss"] == "it learned from 1 photo whose keywords are not in this folder"

    tag(session.photos.paths[1], "To do")
    run("train", library.folder, "-o", library.model, "--ignore", "to do", "--seed", 3)
    stored = library.model.read_bytes()
    session = opened(library)
    teach(library, session, "sea")
    assert session.train()["loss"] == ""
    assert library.model.read_bytes() == stored
    session.replace()
    assert aia.load(library.model).vocabulary == ["night", "sea"]
    assert aia.load(library.model).trained.settings.seed == 3

    session.train()
    library.model.write_bytes(stored)
    with pytest.raises(aia.InputError, match="has changed since"):
        session.replace()


def test_cached_and_changed_photos_load_alike(library):
    first = opened(library).photos
    (library.folder / "trip 3/003.jpg").write_bytes(b"damaged")
    for again in opened(library).photos, opened(library).photos:
        rows = [first.paths.index(path) for path in again.paths]
        assert len(rows) == 99
        np.testing.assert_array_equal(again.scores(2), first.scores(2)[rows])
        np.testing.assert_allclose(again.embeddings, first.embeddings[rows], atol=1e-3)


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ({"a": True}, "a mapping or None for each"),
        ([None], "2 images but 1"),
        ([{"a": "no"}, None], "True or"),
    ],
)
def test_bad_answers_are_named(scenes, answers, message):
    with pytest.raises(aia.InputError, match=message):
        aia.Annotator().fit(scenes[0][:2], answers=answers)

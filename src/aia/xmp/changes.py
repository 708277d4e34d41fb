"""Decides what tagging, untagging, accepting and answering make of a photo's keywords."""

from collections.abc import Container, Iterable
from enum import Enum, auto

from aia.xmp.document import storable
from aia.xmp.photo_keywords import PhotoKeywords
from aia.xmp.plans import Outcome, Plan, plan
from aia.xmp.remnants import as_path, before_comma
from aia.xmp.words import Words, among, by_key, leaf, levels, union, without


class Verdict(Enum):
    """Where one keyword stands with one photo."""

    NONE = auto()
    MACHINES = auto()
    GIVEN = auto()
    DELETED = auto()
    YES = auto()
    NO = auto()


def plan_tagging(found: PhotoKeywords, words: Iterable[str], scope: Container[str]) -> Plan:
    """Make `words` the machine's keywords, in place of its earlier ones whose keys are in `scope`.

    Those that an edit has left in place stay, and those that the user has given or deleted are not added.
    """
    kept = found.review.kept
    staying = {key: word for key, word in _own(found).items() if key in kept or key not in scope}
    decided = found.users | found.rejected | found.doubtful
    if found.raw:
        decided |= found.raw.rejected
    candidates = without(by_key(map(storable, words)), decided, levels(found.users))
    new = {key: word for key, word in candidates.items() if decided.keys().isdisjoint(_likenesses(key))}
    machines = staying | new
    if not (machines or found.files.has_record):
        return Plan(found.files, [])
    return plan(found, Outcome(found.users, machines, found.rejected, found.answered))


def plan_untagging(found: PhotoKeywords, confirmed: Container[str]) -> Plan:
    """Take out the machine's keywords. Those whose keys are in `confirmed` become the user's."""
    if not any(sidecar.record.added.get(found.files.owner) for sidecar in found.files.sidecars):
        return Plan(found.files, [])
    users = found.users | among(_own(found), confirmed)
    return plan(found, Outcome(users, machines={}, rejected=found.rejected, answered=found.answered))


def plan_accepting(found: PhotoKeywords) -> Plan:
    return plan_untagging(found, confirmed=found.machines)


def verdict_on(found: PhotoKeywords, word: str) -> Verdict:
    (key,) = by_key([storable(word)])
    if key in found.users:
        return Verdict.YES if key in found.answered else Verdict.GIVEN
    if key in found.rejected:
        return Verdict.NO if key in found.answered else Verdict.DELETED
    return Verdict.MACHINES if key in _own(found) else Verdict.NONE


def plan_verdict(found: PhotoKeywords, word: str, verdict: Verdict) -> Plan:
    """Change one keyword. This is no edit, so it confirms no other keyword, and makes none absent."""
    if verdict_on(found, word) is verdict:
        return Plan(found.files, [])
    keyword = by_key([storable(word)])

    def changed(words: Words, *members: Verdict) -> Words:
        return keyword | words if verdict in members else without(words, keyword)

    outcome = Outcome(
        users=changed(found.users, Verdict.GIVEN, Verdict.YES),
        machines=changed(_own(found), Verdict.MACHINES),
        rejected=changed(found.rejected, Verdict.DELETED, Verdict.NO),
        answered=changed(found.answered, Verdict.YES, Verdict.NO),
    )
    return plan(found, outcome)


def _likenesses(key: str) -> tuple[str, ...]:
    """Return the keywords as which some program would show this one."""
    return leaf(key), as_path(key), before_comma(key)


def _own(found: PhotoKeywords) -> Words:
    """Return the machine's keywords without those for another photo that shares a sidecar."""
    files = found.files
    if not files.has_record:
        return found.machines
    return among(found.machines, union(each.record.added.get(files.owner, {}) for each in files.sidecars))

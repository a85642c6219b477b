"""What is found in one text, and how the lists bear on it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from neurode.judge.names.contacts import digits, emails, phones
from neurode.judge.names.lists import NameList, words

Kind: TypeAlias = Literal["person", "email", "phone", "denied"]

KINDS = {"person": "person", "email": "e-mail address", "phone": "phone number", "denied": "on the deny list"}


@dataclass(frozen=True, slots=True)
class Mention:
    """One place where something was found: `answer[start:end]`. Samples and turns count from 0."""

    id: str
    sample: int
    turn: int
    start: int
    end: int
    answer: str

    def context(self, reach: int = 80) -> tuple[str, str, str]:
        """The words before, the mention itself, and the words after."""
        before = self.answer[max(0, self.start - reach) : self.start]
        after = self.answer[self.end : self.end + reach]
        if self.start > reach:
            before = "\u2026" + before.split(" ", 1)[-1]
        if self.end + reach < len(self.answer):
            after = after.rsplit(" ", 1)[0] + "\u2026"
        return before, self.answer[self.start : self.end], after


@dataclass(frozen=True)
class Finding:
    """A name, address or number, with every mention of it."""

    text: str
    kind: Kind
    mentions: tuple[Mention, ...]
    new: bool | None
    """Whether no answer of the baseline has it. None without a baseline."""

    @property
    def answers(self) -> int:
        return len({(mention.id, mention.sample) for mention in self.mentions})

    def __repr__(self) -> str:
        return f"<{self.text!r}: {KINDS[self.kind]}, in {self.answers:,} of the answers>"


class Hit(NamedTuple):
    start: int
    end: int
    kind: Kind


def identity(text: str, kind: Kind) -> tuple[str, ...]:
    """What all spellings of one finding share. A phone number's last digits survive any prefix."""
    if kind == "phone":
        return (digits(text)[-9:],)
    return (text.casefold(),) if kind == "email" else words(text)


def sift(
    text: str, persons: Iterable[tuple[int, int]], allow: NameList, deny: NameList
) -> tuple[list[Hit], list[Hit]]:
    """What counts against a text, and what the allow list excuses. Nothing excuses what is denied."""
    hits = _outermost(
        [
            *(Hit(*span, "email") for span in emails(text)),
            *(Hit(*span, "phone") for span in phones(text)),
            *(Hit(*span, "person") for span in persons),
        ]
    )
    # A name is excused if each of its words belongs to an entry that this text has in full. So "Ada Lovelace"
    # excuses a later "Lovelace", and "Jenkins" does not excuse "Sarah Jenkins".
    excused = {word for start, end in allow.occurrences(text) for word in words(text[start:end])} if hits else set()

    def is_allowed(hit: Hit) -> bool:
        found = text[hit.start : hit.end]
        if hit.kind == "person":
            return excused.issuperset(words(found))
        return allow.has_email(found) if hit.kind == "email" else allow.has_phone(found)

    denied = [Hit(*span, "denied") for span in deny.occurrences(text)]
    return _outermost(denied + [hit for hit in hits if not is_allowed(hit)]), list(filter(is_allowed, hits))


def _outermost(hits: list[Hit]) -> list[Hit]:
    """Without those that lie within another, such as the name in an e-mail address."""
    kept: list[Hit] = []
    for hit in sorted(hits, key=lambda hit: (hit.start, -hit.end)):
        if not kept or hit.end > kept[-1].end:
            kept.append(hit)
    return kept

"""Lists of what to allow and to deny, and finding their entries in a text."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from neurode.judge.names.contacts import UNSPACED, digits, same_phone
from neurode.judge.names.entries import Entries, read_entries

_WORD = re.compile(rf"[{UNSPACED}]|(?:[^\W_{UNSPACED}]|[\u0300-\u036f\xad\u200b])+")
_PHONE = re.compile(r"[+(]?\d(?:[ ()./-]{0,3}\d){6,14}")


def folded_words(text: str) -> tuple[str, ...]:
    """Without case, accents and punctuation, so that "JOSÉ O'Neil" is "jose o neil"."""
    return tuple(map(_folded, _WORD.findall(text)))


class NameList:
    def __init__(self, entries: Entries, role: str) -> None:
        listed = list(read_entries(entries, role))
        self._domains = {entry.lstrip("*@").casefold() for entry in listed if "." in entry}
        self._phones: dict[str, list[str]] = defaultdict(list)
        for entry in filter(_PHONE.search, listed):
            self._phones[digits(entry)[-7:]].append(entry)
        self._phrases = {folded_words(entry) for entry in listed}
        self._lengths: dict[str, set[int]] = defaultdict(set)
        for phrase in self._phrases:
            self._lengths[phrase[0]].add(len(phrase))

    def __len__(self) -> int:
        return len(self._phrases)

    def occurrences(self, text: str) -> Iterator[tuple[int, int]]:
        """Where entries stand in the text, as whole words, or as numbers with any punctuation."""
        if self._phones:
            yield from (match.span() for match in _PHONE.finditer(text) if self.has_phone(match[0]))
        matches = list(_WORD.finditer(text)) if self._phrases else []
        folded = tuple(_folded(match[0]) for match in matches)
        for index, word in enumerate(folded):
            for length in self._lengths.get(word, ()):
                if index + length <= len(folded) and folded[index : index + length] in self._phrases:
                    yield matches[index].start(), matches[index + length - 1].end()

    def has_email(self, address: str) -> bool:
        return not self._domains.isdisjoint({address.casefold(), address.casefold().rpartition("@")[2]})

    def has_phone(self, number: str) -> bool:
        return any(same_phone(number, entry) for entry in self._phones.get(digits(number)[-7:], ()))


@lru_cache(maxsize=2**16)
def _folded(word: str) -> str:
    letters = unicodedata.normalize("NFKD", word.casefold())
    return "".join(letter for letter in letters if unicodedata.category(letter) not in ("Mn", "Cf"))

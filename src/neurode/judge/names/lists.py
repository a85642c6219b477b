"""Lists of what to allow and to deny, and finding their entries in a text."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import TypeAlias

from neurode.errors import FileError, NeurodeError
from neurode.judge.names.contacts import same_phone
from neurode.support.storage import PathLike, read_text

Entries: TypeAlias = PathLike | Iterable[PathLike]
"""Names, several in a string with commas between them, or files that hold them."""

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # Chinese and Japanese, in which any character may start a word
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|[\u0300-\u036f\xad\u200b])+")
_FILE_NAME = re.compile(
    r"[^@,]*\.(?:txt|csv|tsv|list|lst|md|json|ya?ml)|[~.]*[/\\].*|[^\s\d,]+[/\\][^\s,]+", re.I
)
_COMMENT = re.compile(r"(?:^|\s)#.*")
_BULLET = re.compile(r"^\s*(?:[-*\u2022]|\d{1,3}[.)])\s+(?=\D)")
_HEADER = re.compile(r"(?:(?:first|last|full|sur)? ?names?|e ?mails?|phones?|persons?|people|allow|deny| )+")
_PHONE = re.compile(r"[^A-Za-z]{7,}")


def words(text: str) -> tuple[str, ...]:
    """Without case, accents and punctuation, so that "JOSÉ O'Neil" is "jose o neil"."""
    return tuple(map(_folded, _WORD.findall(text)))


class NameList:
    def __init__(self, entries: Entries, role: str) -> None:
        listed = list(_read(entries, role))
        self._domains = {entry.lstrip("*@").casefold() for entry in listed if "." in entry}
        self._phones = [entry for entry in listed if _PHONE.fullmatch(entry)]
        self._phrases = {words(entry) for entry in listed}
        self._lengths: dict[str, set[int]] = defaultdict(set)
        for phrase in self._phrases:
            self._lengths[phrase[0]].add(len(phrase))

    def occurrences(self, text: str) -> Iterator[tuple[int, int]]:
        """Where entries stand in the text, as whole words."""
        matches = list(_WORD.finditer(text)) if self._phrases else []
        folded = tuple(_folded(match[0]) for match in matches)
        for index, word in enumerate(folded):
            for length in self._lengths.get(word, ()):
                if index + length <= len(folded) and folded[index : index + length] in self._phrases:
                    yield matches[index].start(), matches[index + length - 1].end()

    def has_email(self, address: str) -> bool:
        return not self._domains.isdisjoint({address.casefold(), address.casefold().rpartition("@")[2]})

    def has_phone(self, number: str) -> bool:
        return any(same_phone(number, entry) for entry in self._phones)


@lru_cache(maxsize=2**16)
def _folded(word: str) -> str:
    letters = unicodedata.normalize("NFKD", word.casefold())
    return "".join(letter for letter in letters if unicodedata.category(letter) not in ("Mn", "Cf"))


def _read(entries: Entries, role: str) -> Iterator[str]:
    for item in entries if isinstance(entries, Iterable) and not isinstance(entries, str) else [entries]:
        if not isinstance(item, str | os.PathLike):
            raise NeurodeError(f"{role} takes names or files of names, not {item!r}.")
        # A mistyped path must not be taken for a name, or a list to deny would be lost without a word.
        if isinstance(item, os.PathLike) or os.path.isfile(item) or _FILE_NAME.fullmatch(item):  # noqa: PTH113
            yield from _read_file(item, role)
        else:
            yield from _split(item)


def _read_file(path: PathLike, role: str) -> Iterator[str]:
    lines = [_COMMENT.sub("", line) for line in read_text(path).splitlines()]
    lines = [line for line in lines if words(line)]
    if any("\0" in line for line in lines):
        raise FileError(f"{path} is not UTF-8 text. Save the list to {role} as that, with one entry a line.")
    has_header = lines and _HEADER.fullmatch(" ".join(words(lines[0])))
    return _split("\n".join(lines[1:] if has_header else lines))


def _split(text: str) -> Iterator[str]:
    for line in text.splitlines():
        for cell in re.split(r"[,;\t|<>]", _BULLET.sub("", line)):
            if words(cell):
                yield cell.strip().strip("\"'[]\u201c\u201d\u2018\u2019 ")

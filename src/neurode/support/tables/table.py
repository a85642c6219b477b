"""A table's cells as text, and checked ways to numbers and classes."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, NoReturn

import numpy as np
from numpy.typing import NDArray

from neurode.errors import FileError, suggest
from neurode.support.storage import PathLike
from neurode.support.tables.layout import HEAD_LINES
from neurode.support.tables.numerals import (
    NUMBER_OR_MISSING,
    STARTS_LIKE_A_NUMBER,
    plain_numbers,
    written_numbers,
)

if TYPE_CHECKING:
    import pandas as pd

_MISSING = r"|nan|#?n/?a|null|\?"


@dataclass(frozen=True)
class TextTable:
    """`cells` is indexed by line number."""

    path: PathLike
    cells: pd.DataFrame
    header_line: int
    decimal_comma: bool

    @property
    def columns(self) -> list[str]:
        return list(self.cells.columns)

    def has(self, name: str) -> bool:
        return tuple(words(name)) in self._by_words

    def text(self, name: str) -> pd.Series[str]:
        """The column of this name, whatever its case, spaces and punctuation."""
        alike = self._by_words.get(tuple(words(name)), [])
        if name not in alike and len(alike) != 1:
            raise FileError(f"{self.path} has no column {name!r}. {suggest(name, self.columns)}")
        return self.cells[name if name in alike else alike[0]]

    def numbers(self, name: str) -> NDArray[np.float64]:
        """A column of finite numbers, each the float nearest to what is written."""
        cells = self.text(name)
        numbers = plain_numbers(cells, np.float64, decimal_comma=self.decimal_comma)
        if numbers is None:
            numbers = self._written_numbers(cells)
        if not (finite := np.isfinite(numbers)).all():
            self._refuse(
                cells[~finite], "is not a finite number. Write one, with no unit, or delete the row."
            )
        return numbers

    def integers(self, name: str) -> NDArray[np.int64]:
        """A column of whole numbers; 3.0 counts as one."""
        cells = self.text(name)
        if (plain := plain_numbers(cells, np.int64)) is not None:
            return plain
        numbers = self.numbers(name)
        if (unfit := (numbers % 1 != 0) | (np.abs(numbers) >= 2**53)).any():
            self._refuse(cells[unfit], "is not a whole number, or is too large for one. Correct it.")
        return numbers.astype(np.int64)

    def holds_numbers(self, name: str) -> bool:
        """Whether a column is meant as numbers: it has one, or most cells start like one, as "5 kg" does."""
        cells = self.text(name)
        if plain_numbers(cells.iloc[:HEAD_LINES], np.float64) is not None:
            return True
        distinct = cells.drop_duplicates().str.strip()
        numeric = distinct[distinct.str.match(STARTS_LIKE_A_NUMBER)]
        return 2 * len(numeric) > len(distinct) or bool(numeric.str.fullmatch(NUMBER_OR_MISSING).any())

    def labels(self, name: str) -> pd.Series[str]:
        """A column of text, trimmed, with none missing."""
        cells = self.text(name).str.strip().str.normalize("NFC")
        if (missing := cells.str.fullmatch(_MISSING, case=False)).any():
            self._refuse(
                cells[missing], "marks a missing value. Fill it in, rename the class or delete the row."
            )
        return cells

    def classes(self, name: str, known: Sequence[str] | Sequence[float]) -> NDArray[np.int64]:
        """The place of each cell among known numbers, or among known labels however they are spelled."""
        is_text = isinstance(known[0], str)
        cells = self.labels(name).map(cache(label_key)) if is_text else self.numbers(name)
        places = {label_key(label) if isinstance(label, str) else label: k for k, label in enumerate(known)}
        found = np.array([places.get(cell, -1) for cell in cells.tolist()], dtype=np.int64)
        if len(unknown := self.text(name)[found < 0]):
            self._refuse(unknown, f"is not a known class. {suggest(unknown.iloc[0], map(str, known))}")
        return found

    @cached_property
    def _by_words(self) -> dict[tuple[str, ...], list[str]]:
        alike: dict[tuple[str, ...], list[str]] = {}
        for column in self.columns:
            alike.setdefault(tuple(words(column)), []).append(column)
        return alike

    def _written_numbers(self, cells: pd.Series[str]) -> NDArray[np.float64]:
        numbers, in_doubt = written_numbers(cells, decimal_comma=self.decimal_comma)
        if in_doubt.any():
            self._refuse(
                cells[in_doubt],
                "could be a decimal or have a thousands separator. "
                "Save the file with decimal points and no thousands separators.",
            )
        return numbers

    def _refuse(self, cells: pd.Series[str], problem: str) -> NoReturn:
        where = f"{self.path}, line {cells.index[0]}, column {cells.name!r}"
        if value := cells.iloc[0].strip():
            raise FileError(f"{where}: {value[:80]!r} {problem}")
        raise FileError(f"{where}: the value is missing. Fill it in or delete the row.")


def words(name: str) -> list[str]:
    """The words of a column's name in lower case: "spikeTime (ms)" gives spike, time and ms."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-zA-Z])", " ", name).casefold())


def label_key(label: str) -> str:
    """What spellings of one class have in common, whatever their case, spacing, width or full stop."""
    spaced = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    return re.sub(r"(?<=\w)\.$", "", spaced)

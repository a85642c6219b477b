"""Records of prose with named fields, from JSON, JSON Lines, CSV or objects in memory."""

import csv
import io
import json
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from neurode.errors import FileError, NeurodeError
from neurode.support.storage import PathLike, read_text
from neurode.support.tables import words

Source: TypeAlias = PathLike | Iterable[Any]
"""A path, or the rows themselves: mappings, or a data frame."""

_SEPARATORS = ",;\t|"
_LONGEST_CELL = 2**31 - 1


class Record(NamedTuple):
    where: str
    """Its place, for messages: "new.jsonl, line 3"."""
    fields: dict[str, Any]
    """By name in snake case: "Question ID" gives question_id."""


def read_records(source: Source, expected: Collection[str]) -> Iterator[Record]:
    """The header of a CSV file is its first line that has one of the `expected` names."""
    if not isinstance(source, str | os.PathLike):
        return _from_objects(source)
    text = read_text(source)
    suffix, start = Path(source).suffix.lower(), text.lstrip()[:1]
    if suffix in (".csv", ".tsv") or (suffix not in (".json", ".jsonl", ".ndjson") and start not in "[{"):
        return _from_csv(source, text, expected)
    return _from_json(source, text)


@lru_cache(maxsize=256)
def _field_name(name: object) -> str:
    return "_".join(words(str(name)))


def _record(where: str, item: Any) -> Record:
    if not isinstance(item, Mapping):
        raise FileError(f'{where}: expected an object like {{"question": "...", "answer": "..."}}.')
    return Record(where, {_field_name(name): value for name, value in item.items()})


def _from_objects(rows: Any) -> Iterator[Record]:
    if hasattr(rows, "columns"):
        rows = rows.astype(object).where(rows.notna(), None).to_dict("records")
    if not isinstance(rows, Iterable) or isinstance(rows, Mapping):
        raise NeurodeError(f"Give a path, a list of rows or a data frame, not {type(rows).__name__}.")
    return (_record(f"Row {number}", row) for number, row in enumerate(rows, 1))


def _from_json(path: PathLike, text: str) -> Iterator[Record]:
    """Objects or arrays of them, one after another, which covers both JSON and JSON Lines."""
    decoder, position, line = json.JSONDecoder(), 0, 1
    while True:
        start = position
        while start < len(text) and text[start].isspace():
            start += 1
        if start == len(text):
            return
        line += text.count("\n", position, start)
        try:
            value, position = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            line = getattr(error, "lineno", line) if text[start] == "[" else line
            raise FileError(
                f"{path}, line {line}: this is not valid JSON ({getattr(error, 'msg', 'too large')}). "
                "Correct it, or copy the file again if it was cut short."
            ) from error
        if isinstance(value, list):
            yield from (_record(f"{path}, item {number}", item) for number, item in enumerate(value, 1))
        else:
            yield _record(f"{path}, line {line}", value)
        line += text.count("\n", start, position)


def _from_csv(path: PathLike, text: str, expected: Collection[str]) -> Iterator[Record]:
    """`read_table` tells a table's layout from its numbers, which prose full of separators would mislead."""
    file = io.StringIO(text)
    header_line, separator, names = _find_header(path, file, expected)
    csv.field_size_limit(_LONGEST_CELL)
    rows = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        where = f"{path}, line {header_line + rows.line_num + 1}"
        try:
            cells = next(rows, None)
        except csv.Error as error:
            raise FileError(
                f'{where}: a quotation mark (") is out of place or never closed. '
                'Inside a quoted value, write it twice ("").'
            ) from error
        if cells is None:
            return
        if any(cell.strip() for cell in cells[len(names) :]):
            raise FileError(
                f"{where}: there are more values than column names. "
                f"Put quotation marks around a value that holds {separator!r}."
            )
        if any(cell.strip() for cell in cells):
            yield Record(where, dict(zip(names, cells, strict=False)))


def _find_header(path: PathLike, file: io.StringIO, expected: Collection[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(file, 1):
        for separator in sorted(_SEPARATORS, key=line.count, reverse=True):
            names = [_field_name(cell) for cell in line.split(separator)]
            while names and not names[-1]:
                names.pop()
            if known := [name for name in names if name in expected]:
                if twice := [name for name in known if known.count(name) > 1]:
                    raise FileError(
                        f"{path}, line {number}: two columns are called {twice[0]!r}. Rename one."
                    )
                return number, separator, names
    raise FileError(f"{path} has no header. Start it with the names of its columns: {', '.join(expected)}.")

"""From a file to its cells, each with the line that it stands on."""

from __future__ import annotations

import io
import re
from statistics import mode
from typing import TYPE_CHECKING

import numpy as np

from neurode.errors import FileError
from neurode.support.storage import PathLike, read_text
from neurode.support.tables.layout import Layout, Row, find_layout
from neurode.support.tables.table import TextTable

if TYPE_CHECKING:
    import pandas as pd


def read_table(path: PathLike) -> TextTable:
    """Read UTF-8 text with a header, split by commas, semicolons, tabs, bars or spaces.

    Titles above the header, empty rows and comments that start with "# " are passed over.
    """
    text = read_text(path, save_as="'CSV UTF-8'")
    layout = find_layout(path, text)
    header = layout.header
    text = "".join(text.split("\n", header.last_line)[header.last_line :])
    cells = _without_blanks_and_comments(_read_cells(path, text, layout), text)
    cells.index += header.last_line + 1
    return TextTable(path, _name_columns(path, cells, header), header.line, layout.decimal_comma)


def _read_cells(path: PathLike, body: str, layout: Layout) -> pd.DataFrame:
    """Indexed by the line of `body` on which each row starts, from 0."""
    import pandas as pd

    try:
        cells: pd.DataFrame = pd.read_csv(
            io.BytesIO(f"\n{body}".encode()),  # after a long first row, pandas would take cells for an index
            sep=layout.separator,
            names=range(layout.width),
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        if long_row := re.search(r"in line (\d+), saw", str(error)):
            raise _unnamed_value(path, layout.header.last_line + int(long_row[1]) - 1) from error
        raise FileError(
            f'{path} has a quotation mark (") that is never closed. Close or remove it.'
        ) from error
    cells.index -= 1
    if '"' in body and len(cells) <= body.count("\n") + (not body.endswith("\n")):
        breaks = np.array(["".join(row).count("\n") for row in cells.to_numpy()])
        cells.index += np.cumsum(breaks) - breaks
    return cells


def _without_blanks_and_comments(cells: pd.DataFrame, body: str) -> pd.DataFrame:
    kept = (cells.to_numpy() != "").any(axis=1)
    if "# " in body:  # in quotation marks, it starts a value
        comments = [number for number, line in enumerate(body.split("\n")) if line.lstrip().startswith("# ")]
        kept &= ~cells.index.isin(comments)
    return cells.iloc[np.flatnonzero(kept)]


def _name_columns(path: PathLike, cells: pd.DataFrame, header: Row) -> pd.DataFrame:
    names = {position: name for position, name in enumerate(header.cells) if name}
    if len(set(names.values())) < len(names):
        twice = mode(names.values())
        raise FileError(f"{path}, line {header.line}: two columns are called {twice!r}. Rename one.")
    unnamed = cells[[position for position in range(1, cells.shape[1]) if position not in names]]
    if len(strays := cells.index[(unnamed.to_numpy() != "").any(axis=1)]):
        raise _unnamed_value(path, strays[0])
    return cells[list(names)].rename(columns=names)


def _unnamed_value(path: PathLike, line: int) -> FileError:
    return FileError(
        f"{path}, line {line}: there are more values than column names. "
        "Name every column, and put quotation marks around a value that holds the separator."
    )

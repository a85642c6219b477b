"""Which columns of a table a network reads and predicts, and how their cells become numbers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from neurode.errors import FileError, NeurodeError
from neurode.families import BERNOULLI, CATEGORICAL, GAUSSIAN, Array, Family
from neurode.support.memory import require_memory
from neurode.support.tables import TextTable, label_key, words

_MOST_NUMBERED_CLASSES = 20
_ROWS_FOR_EACH_CLASS = 5  # with fewer, whole numbers are more likely a measurement
_FEW_LABELS = 20
_NAMES_OF_ROW_NUMBERS = {"id", "index", "row", "no", "nr", "number", "unnamed"}


@dataclass(frozen=True)
class Column:
    """A column of measurements, or else of classes: `labels`, which are all text or all numbers."""

    name: str
    labels: list[str] | list[float] | None = None

    @classmethod
    def of_classes(cls, table: TextTable, name: str, *, numbered: bool) -> Self:
        if numbered:
            return cls(name, np.unique(table.numbers(name)).tolist())
        cells = table.labels(name)
        spellings = {label_key(label): label for label in reversed(cells.value_counts().index)}
        if len(spellings) > max(_FEW_LABELS, len(cells) / 2):
            raise FileError(
                f"{table.path}: column {name!r} holds {len(spellings):,} different texts in {len(cells):,} "
                f"rows, so it names rows rather than classes. Leave it out with --ignore {name!r}."
            )
        return cls(name, [spellings[key] for key in sorted(spellings)])

    @property
    def class_names(self) -> list[str]:
        return [label if isinstance(label, str) else f"{label:.15g}" for label in self.labels or ()]

    def values(self, table: TextTable) -> Array:
        """The measurements, or the number of each row's class."""
        if self.labels is None:
            return table.numbers(self.name)
        return table.classes(self.name, self.labels)

    def input_names(self) -> list[str]:
        """Two classes need one node, which is on for the second. More get one each."""
        names = [f"{self.name}={label}" for label in self.class_names]
        return names[1:] if len(names) == 2 else names or [self.name]

    def inputs(self, table: TextTable) -> Array:
        values, nodes = self.values(table)[:, None], len(self.input_names())
        return values if nodes == 1 else values == np.arange(nodes)


@dataclass(frozen=True)
class Columns:
    inputs: list[Column]
    targets: list[Column]

    @property
    def class_names(self) -> list[str]:
        return self.targets[0].class_names if len(self.targets) == 1 else []

    def input_names(self) -> list[str]:
        return [name for column in self.inputs for name in column.input_names()]

    def output_names(self, family: Family) -> list[str]:
        if family is CATEGORICAL:
            return [f"{self.targets[0].name}={label}" for label in self.class_names]
        return [name for column in self.targets for name in column.input_names()]

    def x(self, table: TextTable) -> Array:
        if not len(table.cells):
            raise FileError(f"{table.path} has no rows below its column names. Add some.")
        needed = 16 * len(table.cells) * len(self.input_names())
        require_memory(needed, f"The inputs in {table.path}", "Leave out columns that have many classes.")
        return np.hstack([column.inputs(table) for column in self.inputs], dtype=np.float64)

    def y(self, table: TextTable) -> Array:
        return np.column_stack([column.values(table) for column in self.targets]).astype(np.float64)


def choose_columns(
    table: TextTable,
    targets: Sequence[str],
    ignore: Sequence[str],
    classes: Sequence[str],
    family: Family | None,
) -> tuple[Columns, Family]:
    """Sort a table's columns into inputs and targets, and unless it is given, find the family that suits."""
    if len(table.cells) < 2:
        raise FileError(f"{table.path} has fewer than two rows below its column names. Add more.")
    ignored, as_classes = _named(table, ignore), _named(table, classes)
    others = [name for name in table.columns if name not in ignored]
    wanted = _named(table, targets) or others[-1:]
    inputs = [name for name in others if name not in wanted and not _numbers_the_rows(table, name)]
    if not inputs:
        raise NeurodeError(
            f"No column of {table.path} is left as an input. It has: {', '.join(table.columns)}."
        )

    def read(name: str) -> Column:
        if name in as_classes or not table.holds_numbers(name):
            return Column.of_classes(table, name, numbered=False)
        return Column(name)

    outputs = list(map(read, wanted))
    family = family or _likely_family(table, outputs)
    return Columns(list(map(read, inputs)), _as_targets(table, outputs, family)), family


def _named(table: TextTable, names: Sequence[str]) -> list[str]:
    """The table's own spelling of each name. One entry may list several, with commas."""
    listed = [part for name in names for part in ([name] if table.has(name) else name.split(","))]
    return list(dict.fromkeys(str(table.text(name).name) for name in listed))


def _numbers_the_rows(table: TextTable, name: str) -> bool:
    """Such a column would give away the answer in a sorted table, and mean nothing for new rows."""
    if not _NAMES_OF_ROW_NUMBERS.intersection(words(name)) or not table.holds_numbers(name):
        return False
    values = table.numbers(name)
    return len(values) > 4 and bool((np.diff(np.sort(values)) == 1).all())


def _likely_family(table: TextTable, targets: list[Column]) -> Family:
    distinct = [np.unique(column.values(table)) for column in targets]
    if all(set(values) <= {0, 1} for values in distinct):
        return BERNOULLI
    most = min(_MOST_NUMBERED_CLASSES, len(table.cells) / _ROWS_FOR_EACH_CLASS)
    is_numbered = len(targets) == 1 and len(distinct[0]) <= most and not (distinct[0] % 1).any()
    return CATEGORICAL if is_numbered or any(column.labels for column in targets) else GAUSSIAN


def _as_targets(table: TextTable, columns: list[Column], family: Family) -> list[Column]:
    if family is CATEGORICAL and len(columns) > 1:
        raise NeurodeError("A network predicts one column of classes. Name just one with --targets.")
    if family in (BERNOULLI, CATEGORICAL):
        columns = [
            each if each.labels else Column.of_classes(table, each.name, numbered=True) for each in columns
        ]
    for column in columns:
        where, count = f"{table.path}: the target {column.name!r}", len(column.class_names)
        if count == 1:
            raise FileError(f"{where} is {column.class_names[0]} in every row, so there is nothing to learn.")
        if count and family is not CATEGORICAL and (family is not BERNOULLI or count > 2):
            raise FileError(
                f"{where} has {count:,} classes, which a {family} output cannot give. Leave --family out."
            )
    return columns

"""A saved network's predictions for the rows of a table, as `neurode predict` gives them."""

import csv
import io
from typing import Any

from neurode.connectionist.columns import Column, Columns
from neurode.connectionist.frames import node_labels
from neurode.connectionist.net import NeurodeNet
from neurode.connectionist.score import Score, likeliest
from neurode.errors import FileError, NeurodeError
from neurode.families import BERNOULLI, CATEGORICAL, Array
from neurode.support.records import as_cell
from neurode.support.tables import TextTable


class Predictions:
    """`columns` holds the predictions by heading. If the table has the targets too, `score` judges them."""

    def __init__(self, net: NeurodeNet, table: TextTable) -> None:
        known = net.columns or _input_columns(net, table)
        x = known.x(table)
        self.score: Score | None = None
        self.unscored = ""
        """Why the targets in the table could not be used."""
        if known.targets and all(table.has(column.name) for column in known.targets):
            self._judge(net, table, known, x)
        outputs = self.score.predictions if self.score else net.predict(x)
        self.columns: dict[str, list[Any]] = {"row": list(range(1, len(x) + 1))} | _by_heading(net, outputs)

    def csv(self) -> str:
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(self.columns)
        writer.writerows(zip(*(map(_cell, values) for values in self.columns.values()), strict=True))
        return text.getvalue()

    def _judge(self, net: NeurodeNet, table: TextTable, known: Columns, x: Array) -> None:
        """New rows often have the target's column but not yet its values, which is no fault."""
        try:
            self.score = net.score(x, known.y(table))
        except NeurodeError as error:
            self.unscored = f"Not scored. {error}"


def _input_columns(net: NeurodeNet, table: TextTable) -> Columns:
    """Those that the inputs are named after, if the table has any of them."""
    if any(map(table.has, labels := node_labels(net.input_layers))):
        return Columns(list(map(Column, labels)), [])
    if len(table.columns) != net.n_columns:
        raise FileError(
            f"{table.path} has {len(table.columns):,} columns, but the network takes {net.n_columns:,}. "
            "It was not made by `neurode train`, so give just its inputs, in order."
        )
    return Columns(list(map(Column, table.columns)), [])


def _by_heading(net: NeurodeNet, outputs: Array) -> dict[str, list[Any]]:
    names = net.output.node_names()
    targets = net.columns.targets if net.columns else []
    prefix = "probability of" if net.family in (BERNOULLI, CATEGORICAL) else "predicted"
    columns = {
        f"predicted {target.name}": [target.labels[k] for k in chosen]
        for target, chosen in zip(targets, likeliest(net.family, outputs).T.tolist(), strict=False)
        if target.labels
    }
    return columns | {
        f"{prefix} {name}": values for name, values in zip(names, outputs.T.tolist(), strict=True)
    }


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return as_cell(value)
    return int(value) if value % 1 == 0 else f"{value:.8g}"

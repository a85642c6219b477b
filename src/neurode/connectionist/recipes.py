"""From a file to a trained network, with the choices that `neurode train` makes for the user."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neurode.connectionist.columns import choose_columns
from neurode.connectionist.connecting import draw_weights
from neurode.connectionist.language import LanguageModel
from neurode.connectionist.net import NeurodeNet
from neurode.errors import FileError, NeurodeError
from neurode.families import BERNOULLI, Array, family_named
from neurode.support.arguments import number
from neurode.support.randomness import derive_key
from neurode.support.storage import PathLike, read_text
from neurode.support.tables import read_table

# A smaller table is most likely a list of patterns, such as a truth table, each of which must be learned.
_ROWS_TO_HOLD_SOME_OUT = 50
_TOKENS_TO_HOLD_SOME_OUT = 500
_HELD_OUT_ROWS, _HELD_OUT_TOKENS = 0.2, 0.1
_VALIDATION_ROWS, _VALIDATION_TOKENS = 0.15, 0.05  # of what is left
_MOST_EPOCHS_OF_A_TABLE, _MOST_EPOCHS_OF_A_TEXT = 2000, 100
_UPDATES_OF_PATIENCE = 1000
_MOST_STARTS = 10
SOLVED = 0.1  # the largest error that counts as having learned a pattern


@dataclass
class Recipe:
    """An untrained network, its data, and how to train it. `held_out` plays no part in training."""

    net: NeurodeNet
    training: tuple[Array, Array]
    held_out: tuple[Array, Array] | None
    settings: dict[str, Any]
    text: str = ""
    notes: list[str] = field(default_factory=list)
    interrupted: bool = False

    def train(self) -> None:
        """Ctrl-C ends training, and keeps what has been learned."""
        self.interrupted = True
        with suppress(KeyboardInterrupt):
            self.net.fit(*self.training, **self.settings)
            if self.is_truth_table and "prune_to" not in self.settings:
                self._start_afresh_while_stuck()
            self.interrupted = False
        if self.net.history is None:
            raise KeyboardInterrupt

    @property
    def is_truth_table(self) -> bool:
        is_short = not self.held_out and len(self.training[0]) < _ROWS_TO_HOLD_SOME_OUT
        return is_short and self.net.family is BERNOULLI and len(np.unique(self.training[0])) <= 2

    def _start_afresh_while_stuck(self) -> None:
        """A few nodes often settle in a local minimum: on XOR, four do so one time in twenty."""
        for start in range(2, _MOST_STARTS + 1):
            if (score := self.net.score(*self.training)).largest_error <= SOLVED:
                return
            rival = self.net.copy()
            for k, connection in enumerate(rival.connections):
                draw_weights(connection, None, derive_key(rival.seed, "start", start, k))
                connection.target.bias = 0.0
            rival.fit(*self.training, **self.settings)
            if rival.score(*self.training).loss < score.loss:
                self.net = rival


def for_table(
    path: PathLike,
    targets: Sequence[str],
    ignore: Sequence[str],
    classes: Sequence[str],
    family: str | None,
    hidden: list[int] | None,
    held_out: float | None,
    design: dict[str, Any],
    settings: dict[str, Any],
) -> Recipe:
    """`design` goes to `NeurodeNet.layered` and `settings` to `fit`. What they leave out is chosen here."""
    table = read_table(path)
    columns, chosen = choose_columns(
        table, targets, ignore, classes, family_named(family) if family else None
    )
    y = columns.y(table)
    try:
        x = columns.x(table)
    except FileError as error:  # such as for a column of dates
        raise FileError(f"{error} Or leave the column out with --ignore.") from error
    inputs, outputs = columns.input_names(), columns.output_names(chosen)
    is_short = len(x) < _ROWS_TO_HOLD_SOME_OUT
    hidden = [8 if is_short else 128] if hidden is None else hidden
    # A few ReLUs can all fall silent on a few patterns, and then never recover.
    design = {"activation": "relu" if min(hidden, default=0) >= 16 else "tanh"} | design
    net = NeurodeNet.layered([len(inputs), *hidden, len(outputs)], family=chosen.name, **design)
    net.columns, net.layers[0].labels, net.output.labels = columns, inputs, outputs

    order = np.random.default_rng(derive_key(net.seed, "held out")).permutation(len(x))
    aside, rows = np.split(order, [_count(held_out, 0 if is_short else _HELD_OUT_ROWS, len(x))])
    net.standardize(x[rows], y[rows])
    if len(aside) and len(rows) >= _ROWS_TO_HOLD_SOME_OUT / 2:
        settings = _stopping_early(settings, len(rows), _VALIDATION_ROWS, _MOST_EPOCHS_OF_A_TABLE)
    recipe = Recipe(net, (x[rows], y[rows]), (x[aside], y[aside]) if len(aside) else None, settings)

    if held_out is None and is_short and not recipe.is_truth_table:
        recipe.notes.append("Too few rows to hold some out, so new rows may fare worse; see --held-out.")
    used = {column.name for column in columns.inputs + columns.targets}
    if unused := [name for name in table.columns if name not in used]:
        recipe.notes.append(f"Left out: {', '.join(unused)}.")
    if not family and len(columns.class_names) > 2 and table.holds_numbers(columns.targets[0].name):
        recipe.notes.append("The target's numbers were taken as classes; for amounts, add --family gaussian.")
    return recipe


def for_text(
    path: PathLike,
    tokens: str,
    hidden: list[int] | None,
    held_out: float | None,
    design: dict[str, Any],
    settings: dict[str, Any],
) -> Recipe:
    text = read_text(path)
    if hidden == []:
        raise NeurodeError("A language model needs a hidden layer, which is its memory. Try --hidden 128.")
    model = LanguageModel.for_text(text, tokens.lower(), hidden or [128], **design)
    x, y = model.vocabulary.pairs(text)
    kept = len(x) - _count(held_out, _HELD_OUT_TOKENS * (len(x) >= _TOKENS_TO_HOLD_SOME_OUT), len(x))
    if len(x) > kept >= _TOKENS_TO_HOLD_SOME_OUT / 2:
        per_batch = max(1, settings.get("window", 16))
        settings = _stopping_early(settings, kept // per_batch, _VALIDATION_TOKENS, _MOST_EPOCHS_OF_A_TEXT, 2)
    return Recipe(
        model.net, (x[:kept], y[:kept]), (x[kept:], y[kept:]) if kept < len(x) else None, settings, text
    )


def _count(held_out: float | None, usual: float, rows: int) -> int:
    wanted = "a share from 0 to 0.9, such as 0.2"
    share = usual if held_out is None else number(held_out, "--held-out", wanted, 0, 0.9)
    return min(round(share * rows), rows - 1)


def _stopping_early(
    settings: dict[str, Any], rows: int, validation: float, most_epochs: int, least_patience: int = 5
) -> dict[str, Any]:
    """Pruning is spread over the epochs, so it gets `fit`'s usual number rather than an upper limit."""
    batches = max(1, rows // max(1, settings.get("batch_size", 32)))
    patience = max(least_patience, min(most_epochs // 20, _UPDATES_OF_PATIENCE // batches))
    epochs = None if "prune_to" in settings else most_epochs
    return {"epochs": epochs, "validation": validation, "patience": patience} | settings

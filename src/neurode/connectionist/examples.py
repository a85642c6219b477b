"""Users' inputs and targets, checked and laid out as the weights see them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from neurode.connectionist.arguments import finite_array
from neurode.connectionist.circuit import Circuit
from neurode.connectionist.frames import in_order_of
from neurode.errors import NeurodeError
from neurode.families import CATEGORICAL, Array, is_one_hot
from neurode.support.facts import counted


@dataclass(frozen=True, eq=False)
class Examples:
    """A row of `x` holds the input layers side by side, a one-hot layer as its index.

    A row of `y` holds a target for each output, or one class number. Each run of `steps` rows is a
    sequence, which starts with all activations at 0. `shape` is how the user arranged the rows.
    """

    x: Array
    y: Array | None
    steps: int
    shape: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.x)

    @property
    def is_one_sequence(self) -> bool:
        return self.steps == len(self) > 1

    def split(self, held_out: float, rng: np.random.Generator) -> tuple[Self, Self]:
        """Set a share aside: the end of a single sequence, or else rows or sequences at random."""
        if self.is_one_sequence:
            units = np.arange(len(self))[:, None]
        else:
            units = rng.permutation(np.arange(len(self)).reshape(-1, self.steps))
        if not 0 < (kept := len(units) - round(held_out * len(units))) < len(units):
            raise NeurodeError(
                f"{len(units):,} examples are too few to set {held_out:.0%} aside. Give more, or a new share."
            )
        return self._only(units[:kept].ravel()), self._only(units[kept:].ravel())

    def _only(self, rows: Array) -> Self:
        y = None if self.y is None else self.y[rows]
        return type(self)(self.x[rows], y, min(self.steps, len(rows)), (len(rows),))


@dataclass(frozen=True, eq=False)
class Scaling:
    """Each column's centre and scale in the user's units."""

    centre: Array
    scale: Array

    @classmethod
    def of(cls, values: Array, chosen: Array | bool = True) -> Self:
        """To mean 0 and standard deviation 1, for the `chosen` columns."""
        scale = values.std(axis=0, dtype=np.float64)
        varies = values.max(axis=0) > values.min(axis=0)
        centre = values.mean(axis=0, dtype=np.float64)
        return cls(np.where(chosen, centre, 0.0), np.where(chosen & varies, scale, 1.0))

    def apply(self, values: Array) -> Array:
        return np.asarray((values - self.centre) / self.scale)

    def undo(self, values: Array) -> Array:
        return np.asarray(values * self.scale + self.centre)


def input_rows(circuit: Circuit, x: Any) -> tuple[Array, tuple[int, ...]]:
    """x as (rows, columns), and the shape in which its rows were given."""
    layers = circuit.input_layers
    values = finite_array(in_order_of(layers, x, "x"), "x")
    columns = circuit.n_columns
    if columns == 1 and (values.ndim < 2 or (circuit.is_recurrent and values.shape[-1] != 1)):
        values = values[..., None]
    if not values.size:
        raise NeurodeError("x is empty. Give at least one row.")
    if values.shape[-1:] != (columns,) or values.ndim > 2 + circuit.is_recurrent:
        wanted = f"(steps, {columns}) or (sequences, steps, {columns})"
        hint = " A one-hot layer takes one column: the index of its active node."
        raise NeurodeError(
            f"x has shape {np.shape(x)}, but this network takes "
            f"{wanted if circuit.is_recurrent else f'(rows, {columns})'}. Give a column for each input."
            + hint
            * any(layer.one_hot for layer in layers)
        )
    rows = values.reshape(-1, columns)
    for layer, end in zip(layers, np.cumsum([layer.columns for layer in layers]), strict=True):
        if layer.one_hot:
            _check_indices(rows[:, end - 1], "x", layer.size, f"the one-hot layer {layer.name!r} has nodes")
    return rows, values.shape[:-1]


def target_rows(circuit: Circuit, y: Any, shape: tuple[int, ...]) -> Array:
    """y as (rows, columns), for inputs whose rows were given in this shape."""
    values, outputs = finite_array(in_order_of([circuit.output], y, "y"), "y"), circuit.output.size
    is_class = circuit.family is CATEGORICAL
    if is_class and values.shape == (*shape, outputs) and is_one_hot(values):
        values = values.argmax(axis=-1)
    columns = 1 if is_class else outputs
    if values.shape != (*shape, columns) and (columns > 1 or values.shape != shape):
        each = "a class number" if is_class else counted(outputs, "target")
        raise NeurodeError(
            f"y has shape {np.shape(y)}, but {shape if columns == 1 else (*shape, columns)} is needed: "
            f"{each} for each row of x."
        )
    rows = values.reshape(-1, columns)
    if is_class:
        _check_indices(rows[:, 0], "y", outputs, "the output has classes")
    circuit.family.check(rows)
    return rows


def _check_indices(values: Array, name: str, size: int, what: str) -> None:
    if (unfit := (values < 0) | (values >= size) | (values != np.floor(values))).any():
        row = unfit.argmax()
        raise NeurodeError(
            f"{name} holds {values[row]:g} in row {row}, but {what} 0 to {size - 1}. Correct it."
        )

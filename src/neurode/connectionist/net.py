"""`NeurodeNet`: wiring comes from `Circuit`, prediction from `Predictor`, and learning from here."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurode.connectionist import pruning, saving, training
from neurode.connectionist.activations import CANONICAL
from neurode.connectionist.diagram import draw_network
from neurode.connectionist.examples import Examples
from neurode.connectionist.history import History
from neurode.connectionist.layer import Layer
from neurode.connectionist.predictor import Predictor
from neurode.connectivity import FixedIndegree, Rule
from neurode.errors import NeurodeError
from neurode.support.arguments import share, whole_number
from neurode.support.facts import Factual, counted
from neurode.support.randomness import choose_seed, derive_key
from neurode.support.storage import PathLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class NeurodeNet(Predictor, Factual):
    """Layers of neurodes, each of which sums its weighted inputs and applies an activation function.

    `family` sets the loss: "gaussian" is squared error, and "bernoulli", "poisson" and "categorical"
    need a last layer of "sigmoid", "exp" and "softmax". `threads` is the most to use; by default all.
    """

    def __init__(
        self,
        seed: int | None = None,
        *,
        family: str | None = None,
        precision: str = "float32",
        threads: int | None = None,
    ) -> None:
        super().__init__(seed, family, precision, threads)
        self.epochs_trained = 0
        self.history: History | None = None
        """Of the last call to `fit`, even one that Ctrl-C ended."""

    @classmethod
    def layered(
        cls,
        sizes: Sequence[int],
        activation: str = "sigmoid",
        family: str = "gaussian",
        density: float | Sequence[float] = 1.0,
        *,
        recurrent: bool = False,
        one_hot: bool = False,
        seed: int | None = None,
        precision: str = "float32",
        threads: int | None = None,
    ) -> Self:
        """Layers named "input", "hidden" (or "hidden1", ...) and "output", each feeding the next.

        `activation` is that of the hidden layers; the family chooses the output's. A node hears from
        the share `density` of the layer before, which may be a list with one for each layer after the
        input. With `recurrent`, each hidden layer also hears itself, as in Elman's networks.
        """
        if np.array(sizes, object).ndim != 1 or len(sizes) < 2 + recurrent:
            raise NeurodeError("sizes must list the inputs, hidden layers and outputs, such as [2, 4, 1].")
        given = np.array(density, object)
        densities = given if given.ndim else np.full(len(sizes) - 1, given)
        if len(densities) != len(sizes) - 1:
            raise NeurodeError(
                f"density must be one number, or a list of {len(sizes) - 1}: one for each layer."
            )
        net = cls(seed, family=family, precision=precision, threads=threads)
        net.inputs(sizes[0], one_hot=one_hot)
        for k, size in enumerate(sizes[1:-1], 1):
            net.layer(size, activation, name="hidden" if len(sizes) == 3 else f"hidden{k}")
        net.layer(sizes[-1], CANONICAL[net.family.name].name, name="output")
        for (source, target), part in zip(pairwise(net.layers), densities, strict=True):
            net.connect(source, target, _rule(source, part))
            if recurrent and target is not net.output:
                net.connect(target, target, _rule(target, part), recurrent=True)
        return net

    def fit(
        self,
        x: ArrayLike,
        y: ArrayLike,
        epochs: int | None = None,
        *,
        batch_size: int | None = 32,
        optimizer: str = "adam",
        learning_rate: float | None = None,
        momentum: float = 0.9,
        weight_decay: float = 0.0,
        validation: float | tuple[ArrayLike, ArrayLike] | None = None,
        patience: int | None = None,
        prune_to: float = 1.0,
        window: int = 16,
        progress: bool = True,
    ) -> History:
        """Learn by backpropagation, going on from the present weights.

        - `epochs`: by default, enough for 5,000 updates. `batch_size=None` takes all rows at once.
        - `optimizer`: "adam", "sgd" or "momentum". `momentum` is also Adam's first decay rate.
        - `weight_decay` adds half of itself times each squared weight to the loss; biases are spared.
        - `validation`: a share of the rows to set aside, or (x, y). Its loss is measured each epoch.
        - `patience`: stop after so many epochs without a better loss, and keep the best weights.
        - `prune_to`: remove the weakest connections step by step, until this share is left.
        - `window`: in one long sequence, the steps between updates, and the most that errors go back.
          The sequence is cut into `batch_size` stretches of at least 100 steps, run side by side.
        """
        key = derive_key(self.seed, "fit", self.epochs_trained)
        examples = self._with_targets(x, y)
        self._remember_columns(x, y)
        examples, held_out = self._set_aside(examples, validation)
        batches = training.choose_batches(examples, batch_size, window)
        run = training.Training(
            circuit=self,
            examples=examples,
            validation=held_out,
            batches=batches,
            optimizer=training.choose_optimizer(self, optimizer, learning_rate, momentum, weight_decay),
            epochs=training.choose_epochs(epochs, batches),
            patience=0 if patience is None else whole_number(patience, "patience", at_least=1, at_most=10**8),
            prune_to=share(prune_to, "prune_to"),
            key=key,
            threads=self.most_threads,
            show_progress=progress,
        )
        try:
            run.run()
        finally:
            history = run.history()
            self.history = history if run.has_begun else None
        self.epochs_trained += history.epochs
        return history

    def prune(self, keep: float) -> None:
        """Remove the weakest weights of each connection that learns, leaving this share of them."""
        pruning.prune(self, share(keep, "keep"), {each: len(each) for each in self.connections})

    def lesion_nodes(
        self,
        layer: Layer | str,
        nodes: ArrayLike | None = None,
        *,
        fraction: float | None = None,
        seed: int | None = None,
    ) -> NDArray[np.intp]:
        """Cut every connection of these nodes, or of a random fraction, or of all. Returns the nodes."""
        return pruning.lesion_nodes(self, self[layer], nodes, fraction, self._generator(seed))

    def lesion_connections(
        self,
        source: Layer | str,
        target: Layer | str,
        pairs: ArrayLike | None = None,
        *,
        fraction: float | None = None,
        seed: int | None = None,
    ) -> int:
        """Cut these (source node, target node) pairs, or a random fraction, or all. Returns how many."""
        ends = (self[source], self[target])
        return pruning.lesion_connections(self, *ends, pairs, fraction, self._generator(seed))

    def copy(self) -> Self:
        """An independent network, whose layers are found by name: `twin["hidden"]`."""
        return copy.deepcopy(self)

    def save(self, path: PathLike) -> None:
        saving.save(self, self.epochs_trained, path)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        net, epochs = saving.load(cls, path)
        net.epochs_trained = epochs
        return net

    def plot(self, ax: Axes | None = None) -> Axes:
        """The nodes and connections. Weights are blue if positive, orange if negative, and thick if large."""
        return draw_network(self, ax)

    def headline(self) -> str:
        nodes = counted(sum(map(len, self.computed_layers)), "neurode")
        return f"A network of {nodes} and {counted(self.n_connections, 'connection')} (seed {self.seed})"

    def facts(self) -> dict[str, str]:
        facts = {layer.name: layer.describe() for layer in self.layers}
        for each in self.connections:
            facts[each.name] = "; ".join(filter(None, [facts.get(each.name), each.describe()]))
        return facts

    def _set_aside(self, examples: Examples, validation: Any) -> tuple[Examples, Examples | None]:
        if validation is None or (np.isscalar(validation) and validation == 0):
            return examples, None
        if isinstance(validation, tuple | list) and len(validation) == 2:
            return examples, self._with_targets(*validation)
        # The same rows each time, so that a second call never validates on what the first has learned.
        rng = np.random.default_rng(derive_key(self.seed, "validation"))
        return examples.split(share(validation, "validation, unless it is (x, y),"), rng)

    def _generator(self, seed: int | None) -> np.random.Generator:
        own = derive_key(self.seed, "lesion", self.n_connections)
        return np.random.default_rng(own if seed is None else choose_seed(seed))


def _rule(source: Layer, density: float) -> Rule | None:
    if share(density, "density") == 1:
        return None
    return FixedIndegree(max(1, round(density * source.size)))

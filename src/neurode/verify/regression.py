"""The test of a regression: least squares, logit, probit or Poisson."""

from functools import partial
from typing import NamedTuple

import numpy as np

from neurode.errors import NeurodeError, UntestableError
from neurode.families import BERNOULLI, GAUSSIAN, Array
from neurode.verify.links import Link
from neurode.verify.model import Derivatives, entry_count
from neurode.verify.moments import Moments, fitted_basis
from neurode.verify.networks import MOST_ENTRIES, require_room
from neurode.verify.newton import maximise
from neurode.verify.outcomes import ByPart, Outcomes, outcomes_of
from neurode.verify.result import Evidence
from neurode.verify.settings import Settings
from neurode.verify.weighing import joined, weigh

_SPARE_ROWS = 5
_ROWS_FOR_NO_REFIT, _EVENTS_PER_WEIGHT_FOR_NO_REFIT = 1000, 20
_TRIES_PER_DRAW = 10
_NUMBERS_AT_ONCE = 2**20


class Entries(NamedTuple):
    outcomes: Outcomes
    loadings: ByPart
    fitted: Array

    def moments(self) -> Moments:
        return Moments(*self, pooled=True)


class Regression:
    """A design and its outcomes, fitted by maximum likelihood."""

    def __init__(self, link: Link, design: Array, y: Array, offset: Array | float = 0.0) -> None:
        link.family.check(y, "The outcome")
        if not (np.isfinite(design).all() and np.isfinite(offset).all()):
            raise NeurodeError("The inputs hold missing or infinite values. Drop those rows and fit again.")
        self.link = link
        self.family = link.family
        self.y = np.asarray(y, dtype=np.float64)
        self.basis = _span(design)
        self._offset = offset
        self._maximise = partial(maximise, link, self.basis, offset)
        if len(y) < self.parameters + _SPARE_ROWS or not self.parameters:
            raise UntestableError(
                f"{len(y):,} rows cannot test a regression with {self.parameters:,} independent terms. "
                f"It takes at least one term, and {_SPARE_ROWS} more rows than terms."
            )
        self.coefficients = self._estimate()

    @property
    def parameters(self) -> int:
        return int(self.basis.shape[1])

    def index(self, coefficients: Array) -> Array:
        """The linear predictor."""
        return np.asarray(coefficients @ self.basis.T + self._offset)

    def shortfall(self, index: Array) -> float:
        """How far the log-likelihood with this linear predictor lies below the maximum."""
        best, given = (
            outcomes_of(self.family, self.link.natural(each)[0][:, None], self.y[:, None])
            for each in (self.index(self.coefficients), index)
        )
        return best.log_likelihood() - given.log_likelihood()

    def _projected(self, index: Array) -> Array:
        return np.asarray((index - self._offset) @ self.basis / len(self.y))

    def _estimate(self) -> Array:
        if self.family is GAUSSIAN:
            return self._projected(self.y)
        guess = self.y - 0.5 if self.family is BERNOULLI else np.log(self.y + 0.5)
        coefficients, settled = self._maximise(self.y[None], self._projected(guess))
        if not settled[0]:
            raise UntestableError(
                "The data show perfect separation: some inputs predict some outcomes without error, so the "
                "coefficients have no finite estimate. Drop or merge the terms that do so."
            )
        return np.asarray(coefficients[0])

    def entries_at(self, coefficients: Array, y: Array, directions: Array | None = None) -> Entries:
        """The entries along `directions`, or all of them. A stack of coefficients gives a stack of each."""
        eta, slope, bend = (values[..., None, None] for values in self.link.natural(self.index(coefficients)))
        outcomes = outcomes_of(self.family, eta[..., 0], y[..., None])
        inputs = (self.basis if directions is None else self.basis @ directions.T)[:, None]
        count = inputs.shape[-1]
        pairs = np.triu_indices(count) if directions is None else (np.arange(count),) * 2
        derivatives = Derivatives(slope * inputs, bend * inputs[..., pairs[0]] * inputs[..., pairs[1]], pairs)
        fitted = fitted_basis(outcomes, slope * self.basis[:, None])
        return Entries(outcomes, outcomes.loadings(derivatives), fitted)

    def weigh(self, settings: Settings) -> tuple[str, Evidence]:
        if settings.null != "architecture":
            raise NeurodeError(
                "A regression's coefficients were fitted to these very data, so only "
                'null="architecture" can be tested. Leave null out.'
            )
        method = settings.method
        if method == "auto":
            method = "full" if entry_count(self.parameters) <= MOST_ENTRIES else "directions"
        method = "full" if method == "blocks" else method  # a regression is one unit
        require_room(method, len(self.y), self.parameters, settings)
        shape = settings.directions, self.parameters
        directions = None if method == "full" else settings.rng.standard_normal(shape)
        entries = self.entries_at(self.coefficients, self.y, directions)
        bootstrap = partial(self._bootstrap, entries.outcomes, directions, settings.rng)
        simulate = bootstrap if self._needs_refits() else None
        return method, weigh(entries.moments(), entries.outcomes, entries.fitted, settings, simulate)

    def _needs_refits(self) -> bool:
        """Least squares is pivotal. For the others, a first-order refit is enough when events are many."""
        if self.family is GAUSSIAN:
            return False
        events = min(self.y.sum(), (1 - self.y).sum()) if self.family is BERNOULLI else self.y.sum()
        few_events = events < _EVENTS_PER_WEIGHT_FOR_NO_REFIT * self.parameters
        return bool(len(self.y) < _ROWS_FOR_NO_REFIT or few_events)

    def _bootstrap(
        self, outcomes: Outcomes, directions: Array | None, rng: np.random.Generator, count: int
    ) -> ByPart:
        """Statistics of data drawn from the fit and fitted anew.

        Draws that are separated are passed over, since observed data that are separated get no test either.
        """
        entries = entry_count(self.parameters) if directions is None else len(directions)
        at_once = max(1, _NUMBERS_AT_ONCE // (len(self.y) * entries))
        pieces, missing = [], count
        for _ in range(_TRIES_PER_DRAW):
            y = outcomes.sample(count, rng)[..., 0]
            coefficients, settled = self._maximise(y, self.coefficients)
            for usable in np.split(np.flatnonzero(settled)[:missing], range(at_once, count, at_once)):
                if not len(usable):
                    break
                drawn = self.entries_at(coefficients[usable], y[usable], directions)
                innovations = drawn.outcomes.innovations(drawn.outcomes.y, drawn.fitted)
                pieces.append(drawn.moments().statistics(innovations))
                missing -= len(usable)
            if not missing:
                return joined(pieces)
        raise UntestableError(
            "The data are close to perfect separation: most data sets like them have no finite estimate. "
            "Bring more rows, or drop or merge the rarest terms."
        )


def _span(design: Array) -> Array:
    """Orthogonal columns with a mean square of 1 that span the design, whatever its scales and repeats."""
    lengths = np.hypot.reduce(design, axis=0)  # squares could overflow, or vanish
    columns, sizes, _ = np.linalg.svd(design[:, lengths > 0] / lengths[lengths > 0], full_matrices=False)
    return np.asarray(columns[:, sizes > 1e-11] * np.sqrt(len(design)))

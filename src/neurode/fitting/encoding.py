"""From covariates to the columns that weights multiply: plain, filtered, or as tuning curves."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from neurode.errors import NeurodeError, suggest
from neurode.families import Array
from neurode.support.arguments import one_of, whole_number
from neurode.support.arrays import slices_from
from neurode.support.memory import require_memory
from neurode.units import scalar_to_si, second

_MOST_KNOTS = 25
_MOST_BUMPS = 200


@dataclass(frozen=True)
class Term:
    """One covariate. It enters as `(value - centre) / scale`, or as a Gaussian bump around each of `bumps`.

    With `knots`, which are lags in bins, it is filtered: the filter runs straight from knot to knot.
    """

    name: str
    centre: float
    scale: float
    bumps: tuple[float, ...] = ()
    knots: tuple[int, ...] = (0,)

    @property
    def n_columns(self) -> int:
        return len(self.bumps or self.knots)

    def tuning(self, values: Array) -> Iterator[Array]:
        return (np.exp(-0.5 * np.minimum(((values - bump) / self.scale) ** 2, 100)) for bump in self.bumps)

    def filters(self) -> Array:
        """[knot, lag]. Each sums to one."""
        tents = np.array(
            [np.interp(range(self.knots[-1] + 1), self.knots, y) for y in np.eye(len(self.knots))]
        )
        return np.asarray(tents / tents.sum(axis=1, keepdims=True))

    def columns(self, values: Array, interval_edges: Array) -> Iterator[Array]:
        if self.bumps:
            return self.tuning(values)
        parts = [(values[a:b] - self.centre) / self.scale for a, b in pairwise(interval_edges) if b > a]
        return (np.concatenate([_filtered(part, tent) for part in parts]) for tent in self.filters())


@dataclass(frozen=True)
class Encoding:
    terms: tuple[Term, ...] = ()

    @classmethod
    def choose(cls, values: Mapping[str, Array], bumps: Any, lags: Any, bin_size: float) -> "Encoding":
        """For covariates in bins, and the arguments of `fit_network`."""
        bumps, lags = _by_name(bumps, values, "bumps"), _by_name(lags, values, "lags")
        if both := bumps.keys() & lags.keys():
            raise NeurodeError(f"The covariate {both.pop()!r} has both bumps and lags. Choose one.")
        terms = []
        for name, column in values.items():
            if name in bumps:
                centres = _centres(bumps[name], column, name)
                terms.append(Term(name, 0.0, float(np.diff(centres).mean()), bumps=tuple(centres.tolist())))
            else:
                knots = _knots(lags[name], bin_size, len(column)) if name in lags else (0,)
                scale = float(column.std()) if np.ptp(column) else 1.0
                terms.append(Term(name, float(column.mean()), scale, knots=knots))
        return cls(tuple(terms))

    @property
    def n_columns(self) -> int:
        return sum(term.n_columns for term in self.terms)

    def slices(self) -> Iterator[tuple[Term, slice]]:
        """Each term with its columns."""
        return zip(self.terms, slices_from(term.n_columns for term in self.terms), strict=True)

    def columns(self, values: Mapping[str, Array], interval_edges: Array) -> Array:
        """[bin, column]. A filter never reaches across a gap."""
        n_bins = int(interval_edges[-1])
        if values and not self.terms:
            raise NeurodeError(
                "The model was fitted without covariates. Leave them out, or fit it with them."
            )
        what = f"{self.n_columns:,} columns of covariates in {n_bins:,} bins"
        require_memory(4.0 * n_bins * self.n_columns, what, "Use wider bins, or fewer covariates.")
        out = np.empty((n_bins, self.n_columns), np.float32)
        for term, place in self.slices():
            if term.name not in values:
                fix = suggest(term.name, values) if values else "Give it with covariates=."
                raise NeurodeError(f"The model was fitted with the covariate {term.name!r}. {fix}")
            for index, column in enumerate(term.columns(values[term.name], interval_edges), place.start):
                out[:, index] = column
        return out


def _filtered(values: Array, taps: Array) -> Array:
    lag = int(np.argmax(taps > 0))
    return np.append(np.zeros(lag), np.convolve(values, np.trim_zeros(taps)))[: len(values)]


def _by_name(given: Any, values: Mapping[str, Array], argument: str) -> dict[str, Any]:
    """One setting stands for all covariates."""
    if given is not None and not values:
        raise NeurodeError(f"{argument} applies to covariates, and there are none. Give them too.")
    if given is None or not isinstance(given, Mapping):
        return {} if given is None else dict.fromkeys(values, given)
    return {one_of(name, values, "covariate"): setting for name, setting in given.items()}


def _centres(given: Any, values: Array, name: str) -> Array:
    if hasattr(given, "to_base_units"):  # as the covariate itself is
        given = given.to_base_units().magnitude
    if not np.iterable(given) or isinstance(given, str):
        count = whole_number(given, "The number of bumps", at_least=2, at_most=_MOST_BUMPS)
        given = np.linspace(values.min(), values.max(), count)
    try:
        centres = np.unique(np.asarray(given, dtype=np.float64))
    except (TypeError, ValueError):
        centres = np.empty(0)
    if not 2 <= len(centres) <= _MOST_BUMPS or not np.isfinite(centres).all():
        raise NeurodeError(
            f"Bumps need from 2 to {_MOST_BUMPS} different values of {name!r}. Check it, and their centres."
        )
    return centres


def _knots(longest: Any, bin_size: float, n_bins: int) -> tuple[int, ...]:
    """One for each bin, or for a long filter, ever further apart."""
    last = round(scalar_to_si(longest, second, "lags") / bin_size)
    if not 0 <= last < n_bins:
        raise NeurodeError(f"lags must lie between zero and the length of the recording, and is {longest}.")
    if last < _MOST_KNOTS:
        return tuple(range(last + 1))
    steps = np.arange(_MOST_KNOTS)
    return tuple((steps + (last - steps[-1]) * (steps / steps[-1]) ** 2).round().astype(int).tolist())

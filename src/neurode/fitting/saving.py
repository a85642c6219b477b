"""A fitted network in a file."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from neurode.fitting.arguments import time_constants
from neurode.fitting.basis import DEFAULT_TIME_CONSTANTS, Basis
from neurode.fitting.encoding import Encoding, Term
from neurode.fitting.evidence import Evidence
from neurode.fitting.recording import Recording
from neurode.spikes import SpikeTrains
from neurode.support.damage import FINITE, are_all, checked_array, checking, ensure
from neurode.support.storage import PathLike, load_archive, save_archive
from neurode.units import second

if TYPE_CHECKING:
    from neurode.fitting.model import FittedNetwork

KIND = "a fitted network"
VERSION = 2
_COUNTED = ("refractory_bins", "counts", "shortest_waits")
_WEIGHTS = ("weights", "simulated_weights")
_ARRAYS = ("ids", *_COUNTED, *_WEIGHTS, "intervals", "restrained")


def save(model: FittedNetwork, path: PathLike) -> None:
    arrays = {name: getattr(model, name) for name in _ARRAYS} | model.evidence._asdict()
    save_archive(path, KIND, VERSION, arrays, asdict(model.basis))


def load(path: PathLike) -> dict[str, Any]:
    """The fields of a `FittedNetwork`. All are checked, since the passes trust them."""
    version, arrays, form = load_archive(path, KIND, VERSION)
    with checking(path):
        if version == 1:  # which kept only the weights that it simulated
            arrays["simulated_weights"] = arrays["weights"]
        known = SpikeTrains([], [], arrays["ids"], arrays["intervals"])
        basis, n = _basis(form, known), len(known.ids)
        ensure(n, "a network of no neurons")
        shape = (basis.n_dense + n * len(basis.synapses), n)
        return {
            **{x: checked_array(arrays[x], x, np.int64, (n,), within=(0, 2**62)) for x in _COUNTED},
            "ids": known.ids,
            "intervals": known.intervals,
            "basis": basis,
            **{x: checked_array(arrays[x], x, np.float64, shape, within=FINITE) for x in _WEIGHTS},
            "restrained": checked_array(arrays["restrained"], "restrained", np.bool_, (n, n)),
            "evidence": Evidence(
                *(checked_array(arrays[x], x, np.float64, (n, n)) for x in Evidence._fields)
            ),
        }


def _basis(form: dict[str, Any], known: SpikeTrains) -> Basis:
    """Only one that a fit to these intervals could have had."""
    terms = tuple(Term(**_with_tuples(term)) for term in form["encoding"]["terms"])
    basis = Basis(**_with_tuples({**form, "encoding": Encoding(terms)}))
    ensure(basis.family in ("bernoulli", "poisson") and type(basis.bin_size) is float, "the kind of bin")
    n_bins = Recording(known, basis.bin_size).n_bins
    for name in DEFAULT_TIME_CONSTANTS:
        taus = getattr(basis, name)
        ensure(are_all(float, taus) and taus == time_constants(taus * second, name, basis.bin_size), name)
    for term in terms:
        numbers, knots = [term.centre, term.scale, *term.bumps], term.knots
        ensure(isinstance(term.name, str) and are_all(float, numbers), "a covariate")
        ensure(np.isfinite(numbers).all() and term.scale > 0, "a covariate")
        ensure(are_all(int, knots) and knots[0] == 0 and np.all(np.diff([*knots, n_bins]) > 0), "a filter")
    return basis


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}

"""`neurode fit`."""

from __future__ import annotations

import json
import sys
import time
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from neurode.cli.options import AsJson, Report, Seed, command_to_repeat, named_values
from neurode.cli.status import GATE_FAILED
from neurode.errors import NeurodeError

if TYPE_CHECKING:
    from neurode.spikes import SpikeTrains

_TIMES = "Time constants such as 5ms,20ms"


def fit(
    recording: Annotated[Path, Argument(help="An .nwb, .npz or .csv file, or a Phy or Kilosort folder.")],
    out: Annotated[Path | None, Option(help="Save the model here.")] = None,
    report: Report = None,
    time_unit: Annotated[
        str | None, Option(help="For times whose name has no unit: s, ms, or a sample rate such as 30kHz.")
    ] = None,
    start: Annotated[str | None, Option(help="Leave out what is before this time, such as 100s.")] = None,
    stop: Annotated[str | None, Option(help="Leave out what is after this time.")] = None,
    neurons: Annotated[list[str] | None, Option(metavar="IDS", help="Only these, such as 3,5,8.")] = None,
    min_spikes: Annotated[int, Option(help="Leave out neurons with fewer spikes.")] = 0,
    drop_duplicates: Annotated[
        bool, Option("--drop-duplicates", help="Count a spike that is listed twice once.")
    ] = False,
    covariates: Annotated[Path | None, Option(help="A table or .npz file of times and signals.")] = None,
    use: Annotated[
        list[str] | None, Option(metavar="COLUMNS", help="Only these covariates, such as x,speed.")
    ] = None,
    bumps: Annotated[
        list[str] | None, Option(metavar="NAME=N", help="Give a covariate a tuning curve: x=10. Repeatable.")
    ] = None,
    lags: Annotated[
        list[str] | None, Option(metavar="NAME=TIME", help="Filter a covariate: stimulus=20ms. Repeatable.")
    ] = None,
    bin_size: Annotated[str, Option(help="The model's time step.")] = "1ms",
    connections: Annotated[str, Option(help="sparse, all or none.")] = "sparse",
    reset: Annotated[str | None, Option(help=f"{_TIMES}, or none.")] = None,
    adaptation: Annotated[str | None, Option(help=f"{_TIMES}, or none.")] = None,
    synapses: Annotated[str | None, Option(help=f"{_TIMES}.")] = None,
    family: Annotated[str, Option(help="auto, bernoulli or poisson.")] = "auto",
    alpha: Annotated[float, Option(help="The false discovery rate, of connections and rejections.")] = 0.05,
    strict: Annotated[bool, Option("--strict", help="Exit with 1 if the model is rejected.")] = False,
    seed: Seed = None,
    threads: Annotated[int | None, Option(help="Results do not depend on it.", show_default="all")] = None,
    as_json: AsJson = False,
) -> None:
    """Fit a spiking network to recorded spikes, and test where it is wrong."""
    from neurode.cli.outputs import check_outputs
    from neurode.fitting import fit_network, read_covariates
    from neurode.support.arguments import probability
    from neurode.support.randomness import choose_seed
    from neurode.verify.recordings import check_network

    check_outputs({"--out": out, "--report": report}, inputs=[recording, covariates])
    chosen_seed, unit = choose_seed(seed), _time_unit(time_unit)
    if use and not covariates:
        raise NeurodeError("--use chooses among covariates. Give their file with --covariates.")
    spikes = _chosen(_read(recording, unit), start, stop, neurons, min_spikes)
    spikes = spikes.without_duplicates() if drop_duplicates else spikes
    signals = read_covariates(covariates, names=_listed(use)) if covariates else None
    curves, filters = named_values(bumps, "--bumps", "x=10"), named_values(lags, "--lags", "stimulus=20ms")
    started = time.perf_counter()
    model = fit_network(
        spikes,
        bin_size=_time(bin_size, "--bin-size"),
        connections=connections,
        covariates=signals,
        bumps={name: _whole(text, "--bumps") for name, text in curves.items()} or None,
        lags={name: _time(text, "--lags") for name, text in filters.items()} or None,
        reset=_time_constants(reset, "--reset"),
        adaptation=_time_constants(adaptation, "--adaptation"),
        synapses=_time_constants(synapses, "--synapses"),
        family=family,
        false_discovery_rate=probability(alpha, "--alpha"),
        threads=threads,
    )
    fitted = time.perf_counter()
    if out:
        model.save(out)
    check = check_network(model, spikes, covariates=signals, alpha=alpha, seed=chosen_seed, threads=threads)
    seconds = {"fit_seconds": fitted - started, "check_seconds": time.perf_counter() - fitted}
    if report:
        title, command = f"Network fitted to {recording.name}", command_to_repeat(seed, chosen_seed)
        check.save_report(report, title=title, command=command)
    files = [f"{label} {path}" for label, path in {"Model in": out, "Report in": report}.items() if path]
    print(
        json.dumps(check.summary() | seconds) if as_json else "\n".join(map(str, [model, "", check, *files]))
    )
    if strict and check.rejected:
        raise typer.Exit(GATE_FAILED)


def _read(recording: Path, time_unit: Any) -> SpikeTrains:
    from neurode.spikes import read_spikes

    with warnings.catch_warnings(record=True) as raised:
        spikes = read_spikes(recording, time_unit)
    for warning in raised:
        print(f"Warning: {warning.message}", file=sys.stderr)
    return spikes


def _chosen(
    spikes: SpikeTrains, start: str | None, stop: str | None, neurons: list[str] | None, fewest: int
) -> SpikeTrains:
    if start or stop:
        spikes = spikes.between(
            _time(start, "--start") if start else spikes.intervals.min(),
            _time(stop, "--stop") if stop else spikes.intervals.max(),
        )
    if ids := _listed(neurons):
        spikes = spikes.select([_whole(id, "--neurons") for id in ids])
    return spikes.select(spikes.ids[spikes.counts() >= fewest]) if fewest > 0 else spikes


def _time(text: str, option: str) -> Any:
    from neurode.units import parse_quantity, second

    return parse_quantity(text, second, option)


def _time_unit(text: str | None) -> Any:
    from neurode.units import Hz, parse_quantity

    if text is None or text.isalpha():
        return text
    if text.isdigit():
        raise NeurodeError(f"--time-unit needs a unit. For a sample rate, write --time-unit {text}Hz.")
    if not text.lower().endswith("hz"):
        return _time(text, "--time-unit")
    if not (rate := parse_quantity(text, Hz, "--time-unit")):
        raise NeurodeError("--time-unit cannot be a rate of zero. Write it like 30kHz.")
    return 1 / rate


def _time_constants(text: str | None, option: str) -> Any:
    if text is None or text.lower() == "none":
        return text is None
    return [_time(part, option) for part in text.split(",")]


def _listed(given: list[str] | None) -> list[str]:
    return [part.strip() for part in ",".join(given or []).split(",") if part.strip()]


def _whole(text: str, option: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise NeurodeError(f"{option} takes whole numbers, not {text!r}.") from None

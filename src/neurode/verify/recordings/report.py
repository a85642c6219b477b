"""A fitted network and its check as one page."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from neurode.fitting import FittedNetwork, description
from neurode.fitting.figures import draw_filter, filter_axes
from neurode.support.facts import counted
from neurode.support.page import Block, Chart, KeyFigures, Page, Section, Table, Text
from neurode.support.plotting import BLUE, MUTED, RED, report_figure
from neurode.verify.recordings.findings import TESTS

if TYPE_CHECKING:
    from neurode.verify.recordings.result import NetworkCheck

_MOST_CONNECTIONS = 40
_MOST_FILTERS = 100
_MOST_COVARIATES = 8


def page(check: NetworkCheck, title: str, command: str) -> Page:
    model = check.model
    facts = Table(["Part", "As fitted"], list(description.facts(model).items()))
    found = np.count_nonzero(model.connected)
    figures = {
        "Neurons": f"{len(model.ids):,}",
        "Spikes": f"{len(check.spikes):,}",
        "Connections": f"{found:,}",
        "Neurons rejected": f"{len(check.rejected_neurons):,}",
    }
    sections = [
        Section("Result", [KeyFigures(figures), *map(Text, check.explanations)]),
        Section("What the tests say", _tests(check)),
        Section("The model", [facts, *map(Text, model.notes)]),
        Section("Connections", _connections(check)),
        Section("Filters", _filters(model)),
        Section("Simulated against recorded", _comparisons(check)),
        Section("Each neuron", [_neurons(check)]),
    ]
    wiring = f"The fit has {counted(int(found), 'connection')} among {counted(len(model.ids), 'neuron')}."
    return Page(title, f"{check.headline} {wiring}", sections, "bad" if check.rejected else "good", command)


def _tests(check: NetworkCheck) -> list[Block]:
    figure, (ax,) = report_figure(height=2.8)
    check.plot(ax)
    rejections = check.findings["test"].value_counts()
    rows = [[name, test.looks_at, rejections.get(name, 0)] for name, test in TESTS.items()]
    return [
        Chart(figure, "One fault can make several tests reject, so mend a neuron's strongest first."),
        Table(["Test", "Compares a neuron's residuals with", "Neurons rejected"], rows),
    ]


def _connections(check: NetworkCheck) -> list[Block]:
    table = check.model.connections()
    if table.empty:
        return [Text("The model has no connections.")]
    figure, (ax,) = report_figure(height=min(6, 2.5 + len(check.model.ids) / 8))
    check.model.plot(ax)
    shown = table.head(_MOST_CONNECTIONS)
    rows = [
        [
            source,
            target,
            f"{1000 * weight:.2f}",
            f"{1000 * error:.2f}",
            _chance(p),
            _chance(q),
            "weakened in simulations" * restrained,
        ]
        for source, target, weight, error, p, q, _, restrained in shown.itertuples(index=False)
    ]
    which = f"The surest {len(shown)} of {len(table):,}" if len(shown) < len(table) else "The surest first"
    caution = " They assume a right model, so doubt those into rejected neurons." * check.rejected
    return [
        Chart(
            figure,
            "Blue excites and orange inhibits. A connection predicts spikes, but need not be a synapse.",
        ),
        Table(
            ["Source", "Target", "Weight", "Standard error", "p", "q", "Note"],
            rows,
            f"{which}. A weight is the integral of its filter, in the units of the picture. "
            f"The p-values come from before the selection.{caution}",
        ),
    ]


def _filters(model: FittedNetwork) -> list[Block]:
    figure, (own, synaptic) = report_figure(1, 2)
    for id in model.ids[np.argsort(-model.counts)][:_MOST_FILTERS]:
        draw_filter(model, id, id, own, color=MUTED, linewidth=0.9, alpha=0.6)
    for source, target, weight, *_ in model.connections().head(_MOST_FILTERS).itertuples(index=False):
        draw_filter(
            model, source, target, synaptic, color=BLUE if weight > 0 else RED, linewidth=0.9, alpha=0.6
        )
    for ax in (own, synaptic):
        filter_axes(model, ax)
    charts: list[Block] = [
        Chart(figure, "What a lone spike does to its own neuron (left) and through a connection (right).")
    ]
    for term in model.basis.encoding.terms[:_MOST_COVARIATES]:
        figure, (ax,) = report_figure(height=4)
        model.plot_covariate(term.name, ax)
        charts.append(Chart(figure, f"The effect of {term.name}."))
    return charts


def _comparisons(check: NetworkCheck) -> list[Block]:
    free, (rates, intervals) = report_figure(1, 2, height=3.6)
    check.plot_rates(rates)
    check.plot_intervals(ax=intervals)
    rescaled, (ax,) = report_figure(height=3.6)
    check.plot_rescaling(ax=ax)
    network = "The fitted network" + ", restrained and" * bool(check.model.restrained.any())
    return [
        Chart(free, f"{network} run freely for as long as the recording. Rates belong near the line."),
        Chart(rescaled, "Time rescaling: a right model keeps 19 of 20 neurons inside the band."),
    ]


def _neurons(check: NetworkCheck) -> Table:
    rates = zip(check.verdicts.items(), check.spikes.rates(), check.simulated.rates(), strict=True)
    rows = [
        [
            id,
            f"{recorded:.2f}",
            f"{free:.2f}",
            _chance(check.rescaling[id].p_value) if id in check.rescaling else "",
            verdict,
        ]
        for (id, verdict), recorded, free in rates
    ]
    return Table(["Neuron", "Recorded (Hz)", "Simulated (Hz)", "Rescaling p", "Verdict"], rows)


def _chance(p: float) -> str:
    return "<1e-10" if p < 1e-10 else f"{p:.2g}"

"""The wiring and the filters of a fitted network."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from neurode.families import Array
from neurode.support.arguments import one_of
from neurode.support.plotting import BLUE, COLORS, INK, MUTED, axes, color_bar, signed_colors

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

    from neurode.fitting.model import FittedNetwork

_MOST_TICKS = 32


def plot_wiring(model: FittedNetwork, ax: Axes | None) -> Axes:
    ax = axes(ax, height=6)
    weights = 1000 * model.matrix()
    limit = np.quantile(np.abs(weights[model.connected]), 0.95) if model.connected.any() else 1
    _draw_matrix(ax, np.where(np.eye(len(weights)), np.nan, weights), limit, f"Weight ({_scale(model)} x ms)")
    ax.set(xlabel="Target neuron", ylabel="Source neuron", aspect="equal", anchor="C")
    label_neurons(ax.xaxis, model.ids)
    label_neurons(ax.yaxis, model.ids)
    return ax


def plot_filters(model: FittedNetwork, neuron: int, ax: Axes | None) -> Axes:
    ax = filter_axes(model, ax)
    weights = model.matrix()[:, model.ids == neuron][:, 0]
    strongest = np.argsort(-np.abs(weights))[: min(len(COLORS), np.count_nonzero(weights))]
    draw_filter(model, neuron, neuron, ax, color=INK, label=f"{neuron} (itself)")
    for source, color in zip(model.ids[strongest], COLORS, strict=False):
        draw_filter(model, source, neuron, ax, color=color, label=str(source))
    ax.legend(title="Spike of neuron", frameon=False)
    return ax


def filter_axes(model: FittedNetwork, ax: Axes | None) -> Axes:
    ax = axes(ax)
    ax.axhline(0, color=MUTED, linewidth=0.6)
    ax.set(xscale="log", xlabel="Time since the spike (ms)", ylabel=f"Effect ({_scale(model)})")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter("")
    return ax


def draw_filter(model: FittedNetwork, source: int, target: int, ax: Axes, **style: object) -> None:
    lags, effect = model.filter(source, target)
    ax.plot(1000 * lags, effect, **style)  # type: ignore[arg-type]


def plot_covariate(model: FittedNetwork, name: str, ax: Axes | None) -> Axes:
    terms = {term.name: (term, place) for term, place in model.basis.encoding.slices()}
    term, place = terms[one_of(name, terms, "covariate")]
    weights, ax = model.weights[model.basis.covariate_rows][place], axes(ax)
    effect = f"Effect ({_scale(model)} per standard deviation)"
    if term.bumps:
        x, label = np.linspace(term.bumps[0], term.bumps[-1], 200), name
        curves, effect = weights.T @ np.array(list(term.tuning(x))), f"Effect less its mean ({_scale(model)})"
        curves -= curves.mean(axis=1, keepdims=True)
    elif term.knots[-1]:
        curves, label = weights.T @ term.filters(), f"Lag after {name} (ms)"
        x = np.linspace(0, 1000 * model.basis.bin_size * term.knots[-1], curves.shape[1])
    else:
        ax.bar(np.arange(len(model.ids)), weights[0], color=BLUE)
        ax.set_ylabel(effect)
        ax.set_xlabel(f"Neuron, for {name}", parse_math=False)
        label_neurons(ax.xaxis, model.ids)
        return ax
    _draw_curves(ax, x, curves, model.ids, effect)
    ax.set_xlabel(label, parse_math=False)
    return ax


def label_neurons(axis: Axis, ids: Array) -> None:
    places = np.arange(0, len(ids), -(-len(ids) // _MOST_TICKS))
    axis.set_ticks(places, list(map(str, ids[places])), fontsize=8 if len(places) > 16 else 9)


def _draw_curves(ax: Axes, x: Array, curves: Array, ids: Array, effect: str) -> None:
    """Lines for a few neurons, and rows of an image for many."""
    if len(ids) <= len(COLORS):
        ax.plot(x, curves.T, label=[f"Neuron {id}" for id in ids])
        ax.axhline(0, color=MUTED, linewidth=0.6)
        ax.set_ylabel(effect)
        ax.legend(frameon=False)
    else:
        _draw_matrix(ax, curves, np.abs(curves).max() or 1, effect, (x[0], x[-1], len(ids) - 0.5, -0.5))
        ax.set_ylabel("Neuron")
        label_neurons(ax.yaxis, ids)


def _draw_matrix(
    ax: Axes, values: Array, limit: float, label: str, extent: tuple[float, float, float, float] | None = None
) -> None:
    image = ax.imshow(
        values, signed_colors(), extent=extent, aspect="auto", interpolation="nearest", clim=(-limit, limit)
    )
    color_bar(image, ax, label)


def _scale(model: FittedNetwork) -> str:
    return "log-odds" if model.family == "bernoulli" else "log rate"

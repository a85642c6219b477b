"""A recorded variable over time."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from neurode.support.damage import are_all, checked_array, checking, ensure
from neurode.support.facts import Factual
from neurode.support.journal import read_journal
from neurode.support.plotting import axes
from neurode.support.storage import PathLike
from neurode.units import Quantity, everyday_unit, registry, unit_with

if TYPE_CHECKING:
    from matplotlib.axes import Axes

KIND = "recorded traces"
VERSION = 1
_MOST_LABELLED = 6


@dataclass(frozen=True, eq=False, repr=False)
class Traces(Factual):
    """`values[k, n]` is `variable` of the neuron or synapse `ids[n]` at `times[k]` seconds."""

    variable: str
    times: NDArray[np.float64]
    values: Quantity
    ids: NDArray[np.int64]
    member: str = "neuron"

    @property
    def neurons(self) -> NDArray[np.int64]:
        """`ids`, under the name that `SpikeTrains` has."""
        return self.ids

    def plot(self, ax: Axes | None = None) -> Axes:
        """A line for each neuron or synapse."""
        ax, unit = axes(ax), everyday_unit(self.values.units)
        lines = ax.plot(self.times, self.values.m_as(unit), linewidth=1)
        ax.set(xlabel="Time (s)", ylabel=f"{self.variable} ({unit:~P})".removesuffix(" ()"))
        ax.margins(x=0)
        if 1 < len(lines) <= _MOST_LABELLED:
            labels = [f"{self.member.capitalize()} {id}" for id in self.ids]
            ax.legend(
                lines,
                labels,
                ncols=len(lines),
                frameon=False,
                fontsize=8,
                loc="lower right",
                bbox_to_anchor=(1, 1),
            )
        return ax

    def headline(self) -> str:
        return f"Traces of {self.variable}"

    def facts(self) -> dict[str, str]:
        facts = {f"{self.member.capitalize()}s": f"{len(self.ids):,}", "Samples": f"{len(self.times):,}"}
        if len(self.times):
            values = self.values.to(everyday_unit(self.values.units))
            facts["Time"] = f"{self.times[0]:g} to {self.times[-1]:g} s"
            facts["Range"] = f"{np.nanmin(values.magnitude):.4g} to {np.nanmax(values):.4g~P}".rstrip()
        return facts


def read_traces(path: PathLike) -> Traces:
    """Read the file that a state recorder streams to, as far as it has been written."""
    blocks = read_journal(path, KIND, VERSION)
    _, arrays, header = blocks[0]
    with checking(path):
        ids = checked_array(arrays["ids"], "ids", np.int64)
        times = [checked_array(block.arrays["times"], "times", np.float64) for block in blocks]
        values = [
            checked_array(block.arrays["values"], "values", None, (len(rows), len(ids)))
            for block, rows in zip(blocks, times, strict=True)
        ]
        ensure(len(ids) and all(each.dtype.kind == "f" for each in values), "what was recorded")
        ensure(are_all(str, [header["variable"], header["member"]]), "the name of what was recorded")
        quantities = registry.Quantity(np.concatenate(values), unit_with(header["unit"]))
    return Traces(header["variable"], np.concatenate(times), quantities, ids, header["member"])

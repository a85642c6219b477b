"""The course of one call to `fit`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from neurode.families import Array
from neurode.support.facts import Factual, counted
from neurode.support.plotting import MUTED, axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class History(Factual):
    """`loss` is each epoch's mean while it learned, and `validation_loss` is measured at its end.

    `best_epoch` counts from 1. It is the epoch whose weights early stopping kept, or else None.
    """

    loss: Array
    validation_loss: Array | None
    best_epoch: int | None
    seconds: float

    @property
    def epochs(self) -> int:
        return len(self.loss)

    def headline(self) -> str:
        return f"Trained for {counted(self.epochs, 'epoch')} in {self.seconds:.3g} s"

    def facts(self) -> dict[str, str]:
        kept = (self.best_epoch or self.epochs) - 1
        curves = self._curves() if self.epochs else {}
        facts = {f"{name} loss": f"from {loss[0]:.4g} to {loss[kept]:.4g}" for name, loss in curves.items()}
        return facts | ({"Weights kept": f"of epoch {self.best_epoch:,}"} if self.best_epoch else {})

    def plot(self, ax: Axes | None = None) -> Axes:
        """The learning curve."""
        ax, curves = axes(ax), self._curves()
        for name, loss in curves.items():
            ax.plot(np.arange(1, self.epochs + 1), loss, label=name, marker="." if self.epochs < 30 else "")
        if self.best_epoch:
            ax.axvline(self.best_epoch, color=MUTED, linestyle=":", label="Weights kept")
        if self.epochs and 0 < 30 * self.loss.min() < self.loss.max():
            ax.set_yscale("log")
        ax.locator_params(axis="x", integer=True)
        ax.set(xlabel="Epoch", ylabel="Loss")
        ax.legend(frameon=False)
        return ax

    def _curves(self) -> dict[str, Array]:
        return {"Training": self.loss} | (
            {} if self.validation_loss is None else {"Validation": self.validation_loss}
        )

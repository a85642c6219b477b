"""The user's choices for one test, checked."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neurode.errors import NeurodeError
from neurode.support.arguments import one_of, probability, whole_number
from neurode.support.randomness import choose_seed

NULLS = {
    "architecture": "some weights of this model could have produced the data",
    "weights": "these very weights could have produced the data",
}
METHODS = ("full", "blocks", "directions")


@dataclass(frozen=True)
class Settings:
    null: str
    method: str
    directions: int
    draws: int
    alpha: float
    seed: int

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)


def checked_settings(
    null: str, method: str, directions: int, draws: int, alpha: float, seed: int | None
) -> Settings:
    alpha = probability(alpha, "alpha")
    draws = whole_number(draws, "draws", at_least=1, at_most=1_000_000)
    if (draws + 1) * alpha < 1:
        raise NeurodeError(
            f"With {draws:,} draws no p-value can be as small as alpha = {alpha:g}. "
            f"Ask for at least {np.ceil(1 / alpha) - 1:,.0f} draws."
        )
    return Settings(
        one_of(null, NULLS, "null hypothesis"),
        one_of(method, ("auto", *METHODS), "method"),
        whole_number(directions, "directions", at_least=1, at_most=1000),
        draws,
        alpha,
        choose_seed(seed),
    )

"""False alarms and power of the information matrix test under its default settings.

Prints the tables of docs/imtest-checks.md. It takes about half an hour of one core.
"""

import argparse
import sys
import zlib
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product

import numpy as np
from harness import table
from imtest import designs
from scipy.stats import binomtest
from statsmodels.stats.multitest import multipletests

from neurode.verify import UntestableError, information_matrix_test
from neurode.verify.comparisons import outer_product
from neurode.verify.feedforward import FeedforwardModel
from neurode.verify.from_statsmodels import regression_of
from neurode.verify.moments import fitted_basis
from neurode.verify.monte_carlo import simulated_p_value
from neurode.verify.outcomes import outcomes_of
from neurode.verify.refit import fit_at, refitted
from neurode.verify.regression import Regression

ALPHA = 0.05
NETWORK_FAMILIES = ("gaussian", "bernoulli", "categorical")
# A weak and a strong form of each fault.
REGRESSION_FAULTS = [
    ("least squares", "missing interaction", 0.3, 0.8),
    ("least squares", "uneven noise", 0.15, 0.4),
    ("least squares", "heavy tails", 1 / 12, 1 / 3),
    ("logit", "missing interaction", 0.4, 1.2),
    ("logit", "missing square", 0.8, 2.5),
    ("probit", "missing interaction", 0.25, 0.8),
    ("probit", "missing square", 0.5, 1.6),
    ("Poisson", "missing interaction", 0.15, 0.4),
    ("Poisson", "overdispersion", 0.2, 0.5),
]
POWER_ROWS = 400
NETWORK_FAULTS = [
    ("gaussian", "missing interactions", 0.1, 1.0),
    ("gaussian", "uneven noise", 0.1, 0.4),
    ("bernoulli", "missing interactions", 1.0, 3.0),
    ("categorical", "missing interactions", 1.0, 3.0),
]


def bootstrapped(observed, draw):
    """The rival's p-value, from 99 draws."""
    simulate = lambda count: np.array([draw() for _ in range(count)])  # noqa: E731
    return simulated_p_value(observed, simulate, 99, stop_early=True, exceedances=6).p_value


def rival_on_regression(rng, fit):
    """The outer-product form, with a parametric bootstrap that refits."""
    given = regression_of(fit)
    outcomes = given.entries_at(given.coefficients, given.y).outcomes

    def statistic(y):
        refitted = Regression(given.link, given.basis, y)
        return outer_product(*refitted.entries_at(refitted.coefficients, y)).statistic

    return bootstrapped(statistic(given.y), lambda: statistic(outcomes.sample(1, rng)[0, :, 0]))


def rival_on_network(rng, net, x, y):
    """The outer-product form along as many directions, at refitted weights, with drawn outcomes."""
    model = FeedforwardModel(net, x, y)
    weights, outcomes, _ = refitted(model, fit_at(model, model.weights))
    fitted = fitted_basis(outcomes, model.jacobian(weights))
    loadings = outcomes.loadings(model.along(weights, rng.standard_normal((100, len(weights)))))

    def statistic(y):
        return outer_product(outcomes_of(model.family, outcomes.eta, y), loadings, fitted).statistic

    return bootstrapped(statistic(model.y), lambda: statistic(outcomes.sample(1, rng)[0]))


def replicate(design, cell, with_rival, replication):
    """Our p-value, or NaN where we decline to give one, and the rival's."""
    rng = np.random.default_rng([zlib.crc32(repr(cell).encode()), replication])
    data = design(rng, *cell)
    is_network = design is designs.network
    data = data if is_network else (data,)
    try:
        ours = information_matrix_test(*data, seed=replication).p_value
        rival = rival_on_network if is_network else rival_on_regression
        return ours, rival(rng, *data) if with_rival else np.nan
    except UntestableError:
        return np.nan, np.nan


def p_values(pool, design, cell, replications, with_rival=False):
    work = partial(replicate, design, cell, with_rival)
    found = np.array(list(pool.map(work, range(replications), chunksize=25))).T
    print(*cell, "rejected:", *(found <= ALPHA).sum(axis=1), "of", replications, file=sys.stderr)
    return found


def size(pool, share):
    """Rejections of right models, and whether any cell significantly exceeds 5%."""
    regressions = list(product(designs.REGRESSIONS, (100, 1000)))
    networks = list(product(NETWORK_FAMILIES, designs.WIRINGS, designs.TRAININGS))
    cells = {cell: p_values(pool, designs.network, cell, int(300 * share))[0] for cell in networks}
    cells |= {cell: p_values(pool, designs.regression, cell, int(1000 * share))[0] for cell in regressions}
    rate = {cell: f"{np.sum(p <= ALPHA) / np.isfinite(p).sum():.1%}" for cell, p in cells.items()}
    rows = [[kind, rate[kind, 100], rate[kind, 1000]] for kind in designs.REGRESSIONS]
    table(["Regression", "100 rows", "1,000 rows"], rows)
    rows = [
        [f"{family}, {wiring}", *(rate[family, wiring, training] for training in designs.TRAININGS)]
        for family, wiring in product(NETWORK_FAMILIES, designs.WIRINGS)
    ]
    table(["Network", *designs.TRAININGS], rows)
    excess = [
        binomtest(np.sum(p <= ALPHA), np.isfinite(p).sum(), ALPHA, alternative="greater").pvalue
        for p in cells.values()
    ]
    print(
        f"Smallest Holm-corrected p-value of an excess: {multipletests(excess, method='holm')[1].min():.2g}"
    )
    print(f"Most declined in a cell: {max(np.isnan(p).mean() for p in cells.values()):.1%}\n", flush=True)


def power(pool, share):
    cases = [(kind, designs.regression, (kind, POWER_ROWS), *rest) for kind, *rest in REGRESSION_FAULTS]
    cases += [
        (f"{family} network", designs.network, (family, "dense", "weight decay"), *rest)
        for family, *rest in NETWORK_FAULTS
    ]
    rows, rates = [], []
    for name, design, cell, fault, *strengths in cases:
        replications = int(share * (100 if design is designs.regression else 50))
        found = [p_values(pool, design, (*cell, fault, each), replications, True) for each in strengths]
        rates.append([(p <= ALPHA).mean(axis=1) for p in found])
        rows.append([name, fault, *(f"{ours:.0%} ({rival:.0%})" for ours, rival in rates[-1])])
    rows.append(["mean", "", *(f"{ours:.0%} ({rival:.0%})" for ours, rival in np.mean(rates, axis=0))])
    table(["Model", "Fault", "Weak", "Strong"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["size", "power"], help="size, power or both")
    parser.add_argument("--share", type=float, default=1, help="of the replications, for a quick look")
    parser.add_argument("--processes", type=int, default=1)
    options = parser.parse_args()
    with ProcessPoolExecutor(options.processes) as processes:
        for wanted in options.tables:
            {"size": size, "power": power}[wanted](processes, options.share)

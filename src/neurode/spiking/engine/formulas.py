"""One whole step of a neuron as formulas: integrate, add input, test the threshold, reset."""

from dataclasses import dataclass

from neurode.errors import EquationError
from neurode.spiking.clock import SLACK
from neurode.spiking.equations.expression import (
    COUNTDOWN,
    END_TIME,
    HELD,
    NEVER,
    ONE,
    STEP,
    ZERO,
    Expression,
    choose,
    named,
    negation,
    number,
    substitute,
    symbol,
)
from neurode.spiking.equations.parser import draws_in
from neurode.spiking.model import NeuronModel

_LONGEST_COUNTDOWN = 2**31 - 128


def inbox(variable: str) -> str:
    """Where input to a variable gathers before the step takes it in."""
    return f"_{variable}_input"


def applied(parameter: str) -> str:
    """Where a parameter is kept with the signals that drive it added, for recorders."""
    return f"_{parameter}_applied"


@dataclass(frozen=True)
class Step:
    """`writes` has the new value of each array that the step changes."""

    writes: dict[str, Expression]
    fired: Expression
    refractory_steps: Expression = ZERO  # where the countdown starts after a spike
    counts_down: Expression = NEVER

    @property
    def outcomes(self) -> list[Expression]:
        return [*self.writes.values(), self.fired, self.refractory_steps, self.counts_down]


def needs_inbox(model: NeuronModel, variable: str) -> bool:
    """Whether spikes must reach a variable before the threshold is tested.

    The others are added straight to the variable afterwards, which saves an array.
    """
    after_input = [model.threshold, *model.reset.values(), *([model.refractory] if model.refractory else [])]
    return variable in {*model.held, *model.reset} or any(variable in part.symbols for part in after_input)


def step_formulas(model: NeuronModel, received: frozenset[str], driven: frozenset[str]) -> Step:
    """For a model whose `received` variables get spikes and whose `driven` names get signals."""
    totals = {x: named(x, symbol(x) + symbol(inbox(applied(x)))) for x in sorted(driven)}
    always = totals | ({} if model.refractory else {COUNTDOWN: ZERO})
    state = {x: substitute(value, always) for x, value in model.integrated(received | driven).items()}
    buffered = [x for x in sorted(received) if needs_inbox(model, x)]
    for x in buffered:
        state[x] = state.get(x, symbol(x)) + symbol(inbox(x))
    state = {
        x: named(x, choose(HELD, symbol(x), value) if x in model.held else value)
        for x, value in state.items()
    }

    at_end = always | state | {"t": symbol(END_TIME)}
    fired = substitute(model.threshold, at_end)
    if _is_crossing(model, received, driven):
        fired = Expression("and", fired, negation(substitute(model.threshold, always)))
    writes = dict(state)
    if model.refractory:
        fired = named("fired", Expression("and", fired, negation(HELD)))
    for x, value in model.reset.items():
        writes[x] = choose(fired, substitute(value, at_end), state[x])
    writes |= {inbox(x): ZERO for x in (*buffered, *map(applied, totals))}
    writes |= {applied(x): total for x, total in totals.items()}
    countdown = _countdown(substitute(model.refractory, at_end)) if model.refractory else ()
    return Step(writes, fired, *countdown)


def _is_crossing(model: NeuronModel, received: frozenset[str], driven: frozenset[str]) -> bool:
    """Without a reset only an upward crossing is a spike, unless the threshold is a matter of chance."""
    read = model.threshold.symbols
    if model.reset or model.threshold is NEVER or draws_in(read):
        return False
    for name in sorted(read & driven):
        raise EquationError(
            f"A threshold without a reset cannot read {name!r}, which a signal drives. Add a reset."
        )
    return not read.isdisjoint({*model.slopes, *received, "t"})


def _countdown(refractory: Expression) -> tuple[Expression, Expression]:
    if refractory.is_condition:
        return ONE, Expression("and", HELD, negation(refractory))
    steps, longest = Expression("ceil", refractory / STEP - number(SLACK)), number(_LONGEST_COUNTDOWN)
    capped = choose(Expression("<", steps, longest), steps, longest)
    return choose(Expression(">", steps, ZERO), capped, ZERO), HELD

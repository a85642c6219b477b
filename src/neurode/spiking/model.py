"""A neuron model: equations, threshold and reset, parsed and with their units checked."""

from collections.abc import Mapping
from typing import Any

from neurode.errors import EquationError
from neurode.spiking.equations.definitions import plain_lines
from neurode.spiking.equations.expression import COUNTDOWN, NEVER, ZERO, Expression, substitute, symbol
from neurode.spiking.equations.integrators import METHODS, System, choose_method, integrate
from neurode.spiking.equations.linear import coefficients
from neurode.spiking.equations.model import Model, values_by_name
from neurode.spiking.equations.parser import draws_in
from neurode.spiking.inputs import unit_of_given
from neurode.support.arguments import one_of
from neurode.units import Quantity, Unit, second

_BRIAN_METHODS = {"linear": "exact", "heun": "rk2"}


class NeuronModel(Model):
    """A neuron written in Brian2's notation.

    Args:
        equations: one definition on each line: `dv/dt = -v / tau : volt`, `i_leak = g * v : amp`
            or `bias : amp`.
        threshold: the condition for a spike. Without a reset, a spike is its turning true.
        reset: assignments that follow a spike.
        refractory: a time, a formula for one, or a condition under which the neuron stays refractory.
        parameters: the value of every other name: a quantity, an array with one for each neuron, a
            distribution or a signal.
        initial: starting values, which may also be formulas. The rest start at zero.
        method: how to integrate. "auto" is exact for linear equations.
    """

    def __init__(
        self,
        equations: str,
        *,
        threshold: str | None = None,
        reset: str | None = None,
        refractory: Quantity | str | None = None,
        parameters: Mapping[str, Any] | None = None,
        initial: Mapping[str, Any] | None = None,
        method: str = "auto",
    ) -> None:
        if threshold is None and (reset is not None or refractory is not None):
            raise EquationError(
                "A reset or refractory period needs a threshold, such as threshold='v > -50*mV'."
            )
        self.kind = type(self).__name__
        self.parameters = values_by_name(parameters, "parameters")
        self.initial = values_by_name(initial, "initial")
        self.method = one_of(_BRIAN_METHODS.get(str(method), method), ["auto", *METHODS], "method")
        units = {name: self._parameter_unit(name, value) for name, value in self.parameters.items()}
        if refractory is not None and not isinstance(refractory, str):
            self.parameters["refractory"], units["refractory"], refractory = refractory, second, "refractory"
        super().__init__(equations, units)

        self.texts = {"threshold": threshold, "reset": reset, "refractory": refractory}
        lines = self.definitions.values()
        self.threshold = NEVER if threshold is None else self.parser.condition(threshold, "the threshold")
        self.reset: dict[str, Expression] = {}
        for name, value in self.parser.statements(reset or "", "the reset", self.variables):
            self.reset[name] = substitute(value, self.reset)
        self.refractory: Expression | None = None
        self.held = frozenset[str]()
        if refractory is not None:
            self.refractory = self.parser.time_or_condition(refractory, "refractory")
            self.held = frozenset(line.name for line in lines if "unless refractory" in line.flags)

        self.inputs: dict[str, str] = {}  # where a spike sent to a name really lands, if elsewhere
        if self.refractory is not None and not self.refractory.is_condition:
            formula = " ".join(plain_lines(str(refractory), "refractory"))
            self.require(f"({formula}) >= 0", "A refractory period cannot be negative.")
        for name in self.initial:
            one_of(name, self.settable, "variable")
        self._check_noise()
        if self.method == "exact":
            self.integrated(frozenset())

    def __repr__(self) -> str:
        return "\n    ".join([f"{self.kind}:", *(line.text for line in self.definitions.values())])

    def system(self, inputs: frozenset[str] = frozenset()) -> System:
        """The equations, given the names that input changes during a run."""
        read = frozenset().union(*(slope.symbols for slope in self.slopes.values()))
        varying = frozenset({*self.slopes, *self.reset, *inputs, *draws_in(read), "t", COUNTDOWN})
        is_ceiling = self.reset and not draws_in(self.threshold.symbols)
        return System(self.slopes, self.held, varying, self.threshold if is_ceiling else NEVER)

    def method_used(self, inputs: frozenset[str] = frozenset()) -> str:
        return choose_method(self.system(inputs)) if self.method == "auto" else self.method

    def integrated(self, inputs: frozenset[str]) -> dict[str, Expression]:
        """Each variable after a step, before input and reset."""
        state = integrate(self.system(inputs), self.method_used(inputs)) if self.slopes else {}
        return {name: symbol(name) for name in self.reset} | state

    def _parameter_unit(self, name: str, value: Any) -> Unit:
        return unit_of_given(value)

    def _check_noise(self) -> None:
        for name, slope in self.slopes.items():
            noises = sorted(x for x in slope.symbols if x.startswith("_xi"))
            factors, rest = coefficients(slope, noises)
            if any(not part.symbols.isdisjoint(noises) for part in (*factors.values(), rest)):
                raise EquationError(
                    f"xi must enter d{name}/dt as a term of its own, such as sigma * xi / sqrt(tau)."
                )
            scales_with_state = any(
                a is not ZERO and a.symbols & self.slopes.keys() for a in factors.values()
            )
            if scales_with_state and self.method.endswith("euler"):
                raise EquationError(
                    f"The noise in d{name}/dt depends on the state, and method={self.method!r} would not "
                    "converge to its Stratonovich solution. Leave the method out."
                )

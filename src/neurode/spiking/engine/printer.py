"""Formulas as statements for Numba.

Whatever cannot change during a run is left out of the source and passed in as a constant. So the
source, and the machine code cached for it, serve any values of the parameters.
"""

import keyword
import re
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import count

from neurode.spiking.equations.cheapen import cheapen
from neurode.spiking.equations.expression import NEVER, ONE, ZERO, Expression, walk
from neurode.spiking.equations.operations import OPERATIONS
from neurode.spiking.equations.parser import UNIFORM

IMPORTS = """\
import numpy as np

from neurode.support.native import inline
from neurode.support.native.elementary import exp, expm1, exprel, inverse_exprel, log, normal_quantile, tanh
from neurode.support.native.primitives import assume_no_overlap, fma, prefer_wide_vectors, prefetch, where
from neurode.support.randomness import bits, uniform"""
_TEMPLATE_NAMES = {*re.findall(r"\w+", IMPORTS), "real", "float", "range", "advance", "event", "slot_of"}
_LONGEST_LINE = 80


class Printer:
    """Prints expressions as statements, giving a name to each part that is named, long or used twice."""

    def __init__(self, inputs: Iterable[str], fixed: Collection[str]) -> None:
        self.lines: list[str] = []
        self.constants: dict[Expression, str] = {}
        self._fixed = frozenset(fixed)
        self._taken = {*_TEMPLATE_NAMES, *keyword.kwlist}  # the slope of el would be called del
        self.names = {name: self._fresh(name) for name in inputs}

    def print(self, roots: list[Expression]) -> list[str]:
        roots = cheapen(roots, self._fixed)
        parts = list(walk(roots, self._is_constant))
        uses = Counter([*roots, *(x for part in parts if not self._is_constant(part) for x in part.operands)])
        code: dict[Expression, str] = {}
        for part in parts:
            if self._is_constant(part):
                code[part] = self._constant(part)
            elif part.operation == "symbol":
                code[part] = self.names[part.label]
            elif part.operation == "named":
                code[part] = self._assign(part.label, code[part.operands[0]])
            else:
                text = OPERATIONS[part.operation].code.format(*(code[x] for x in part.operands))
                code[part] = (
                    self._assign("part", text) if uses[part] > 1 or len(text) > _LONGEST_LINE else text
                )
        return [code[root] for root in roots]

    def _is_constant(self, part: Expression) -> bool:
        return part.symbols <= self._fixed

    def _constant(self, part: Expression) -> str:
        if part is NEVER:
            return "False"
        if part in (ZERO, ONE):
            return f"real({part.label:g})"
        if part not in self.constants:
            self.constants[part] = self._fresh(part.label if part.operation in ("symbol", "named") else "c")
        return f"({self.constants[part]} != 0)" if part.is_condition else self.constants[part]

    def _assign(self, stem: str, text: str) -> str:
        if text.isidentifier():
            return text
        self.lines.append(f"{(name := self._fresh(stem))} = {text}")
        return name

    def _fresh(self, stem: str) -> str:
        candidates = (f"{stem}_{number}" if number else stem for number in count())
        self._taken.add(name := next(name for name in candidates if name not in self._taken))
        return name


def draw_code(draws: list[str], index: str) -> dict[str, str]:
    """The code of each random symbol, for the neuron or synapse `index` in the step with `_step_key`."""
    even = {
        name: f"uniform(_step_key, {index} * {len(draws)} + {stream})" for stream, name in enumerate(draws)
    }
    return {
        name: p if name.startswith(UNIFORM) else f"real(normal_quantile({p}))" for name, p in even.items()
    }


def indented(depth: int, lines: Iterable[str]) -> str:
    return "\n".join("    " * depth + line for line in lines)

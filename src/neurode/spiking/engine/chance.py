"""Neurons that only fire by a fixed chance, at a cost for each spike rather than each neuron.

Lay the neurons of successive steps end to end: the gaps between those that fire are geometric. Each
stretch of steps has its own sequence of gaps, so a run can be taken up anywhere without saved state.
So has each rate, or a change of rate would replay the stretch's spikes, faster or slower.
"""

import numpy as np
from numpy.typing import NDArray

from neurode.spiking.clock import Clock
from neurode.spiking.engine.buffers import zeros
from neurode.spiking.engine.group import Group
from neurode.spiking.engine.ring import Emitter, Ring, slot_of
from neurode.spiking.engine.share import Share
from neurode.spiking.equations.expression import COUNTDOWN, Expression, evaluate
from neurode.spiking.equations.parser import UNIFORM, draws_in
from neurode.support.native import Call, kernel
from neurode.support.native.elementary import log
from neurode.support.randomness import bits, derive_key, uniform

_STRETCH = 256  # steps
_GAPS_AT_ONCE = 32
_STARTED, _DRAWN, _POSITION, _KEY = range(4)  # the words of a cursor


def fixed_chance(group: Group) -> Expression | None:
    """The p of a model that is nothing but the threshold `rand() < p`, if p is constant."""
    model, threshold = group.model, group.model.threshold
    if model.variables or model.refractory or group.drives or threshold.operation != "<":
        return None
    draw, chance = threshold.operands
    is_rand = draw.operation == "symbol" and draw.label.startswith(UNIFORM)
    is_constant = not draws_in(chance.symbols) and chance.symbols.isdisjoint(["t", COUNTDOWN])
    return chance if is_rand and is_constant else None


class Chance(Emitter):
    def __init__(self, group: Group, chance: Expression, ring: Ring, clock: Clock) -> None:
        super().__init__(group, ring)
        self._chance, self._clock = chance, clock
        # Gaps suit the likeliest neuron, and the others keep this share of their spikes.
        self._kept = zeros(group.size, np.float64)
        self._gap_scale = zeros(1, np.float64)
        self._cursor, self._gaps = zeros(4, np.int64), zeros(_GAPS_AT_ONCE, np.int64)
        self.refresh()

    def refresh(self) -> bool:
        chances = np.clip(np.nan_to_num(evaluate([self._chance], self.group.scope(self._clock))[0]), 0, 1)
        highest = max(float(chances.max()), 1e-300)
        self._kept[:] = chances / highest
        self._gap_scale[0] = 1 / np.log1p(-highest) if highest < 1 else 0
        self._cursor[_STARTED] = -1
        self._cursor[_KEY] = derive_key(self.group.key, f"{highest:.9g}")
        return True

    def calls(self, share: Share) -> list[Call]:
        (tile,) = share.tiles
        ring = self.ring.layout(tile)
        return [_emit.bind(0, self.group.size, self._gap_scale, self._kept, self._cursor, self._gaps, *ring)]


@kernel
def _emit(
    step: int,
    size: int,
    gap_scale: NDArray[np.float64],
    kept: NDArray[np.float64],
    cursor: NDArray[np.int64],
    gaps: NDArray[np.int64],
    ring: NDArray[np.int32],
    ring_length: int,
    ring_stride: int,
) -> None:
    key = cursor[_KEY]
    stretch, offset = step // _STRETCH, step % _STRETCH * size
    drawn, position = (cursor[_DRAWN], cursor[_POSITION]) if cursor[_STARTED] == stretch else (0, -1)
    head, count = slot_of(step, ring_length, ring_stride), 0
    while position < offset + size:
        neuron = position - offset
        if neuron >= 0 and (kept[neuron] == 1.0 or uniform(bits(key, 2 * stretch + 1), drawn) < kept[neuron]):
            count += 1
            ring[head + count] = neuron
        if drawn % _GAPS_AT_ONCE == 0:
            gap_key, scale = bits(key, 2 * stretch), gap_scale[0]
            for k in range(_GAPS_AT_ONCE):
                gaps[k] = 1 + int(min(log(uniform(gap_key, drawn + k)) * scale, 2.0**60))
        position += gaps[drawn % _GAPS_AT_ONCE]
        drawn += 1
    cursor[_STARTED], cursor[_DRAWN], cursor[_POSITION], ring[head] = stretch, drawn, position, count

"""Passing spikes between ranks, once per smallest delay.

A rank's message has its length, whether the rank wishes to stop, and then for each population and each
step since the last exchange a count and that many neurons. Others' spikes go into the outer tiles of the
rings, where deliveries find them as they find those of other threads.
"""

import ctypes
import traceback

import numpy as np
from numpy.typing import NDArray

from neurode.spiking.engine.buffers import zeros
from neurode.spiking.engine.ring import Ring, slot_of
from neurode.spiking.engine.scheduler import Team, grant_end, wishes_to_end
from neurode.support.native import Call, kernel
from neurode.support.native.primitives import call
from neurode.support.ranks import Ranks, fail

_LENGTH, _WISH, _BODY = range(3)  # the words of a message
_SLACK = 1.25  # all messages are padded to one length, which follows the longest


class Exchange:
    def __init__(self, ranks: Ranks, rings: list[Ring], team: Team) -> None:
        self._ranks, self._rings, self._team = ranks, rings, team
        own = sum(1 + int(ring.capacities[1:-1].sum()) for ring in rings)
        self._longest = max(ranks.gather(_BODY + team.lead * own, "preparing to run"))
        self._outgoing: NDArray[np.int32] = zeros(self._longest, np.int32)
        self._incoming: NDArray[np.int32] = zeros(self._longest * ranks.count, np.int32)
        self._outgoing[_LENGTH] = self._room = _BODY
        self._callback = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(self._swap_or_fail)

    def calls(self) -> list[Call]:
        ranks, team, outgoing, incoming = self._ranks, self._team, self._outgoing, self._incoming
        cursors, swap = zeros(ranks.count, np.int64), ctypes.cast(self._callback, ctypes.c_void_p).value or 0
        layouts = [
            (team.exchanged, ring.data, ring.length, ring.stride, ring.segments, len(ring.segments))
            for ring in self._rings
        ]
        return [
            *(_pack.bind(0, *layout, outgoing) for layout in layouts),
            _swap.bind(0, swap, outgoing, incoming, cursors, ranks.count, team.control),
            *(_unpack.bind(0, *layout, incoming, cursors, ranks.index, ranks.count) for layout in layouts),
        ]

    def _swap_or_fail(self, _: int) -> int:
        try:
            return self._swap()
        except BaseException:  # it cannot be raised through compiled code
            fail(traceback.print_exc, status=1)

    def _swap(self) -> int:
        """Returns the length to which the messages were padded. If one is cut off, all are sent again."""
        while True:
            room, messages = self._room, self._incoming[: self._room * self._ranks.count]
            self._ranks.swap(self._outgoing[:room], messages)
            needed = max(messages[_LENGTH::room].tolist())
            self._room = min(self._longest, max(int(_SLACK * needed), room - 1 - room // 64))
            if needed <= room:
                return room


@kernel
def _pack(
    step: int,
    exchanged: NDArray[np.int64],
    ring: NDArray[np.int32],
    ring_length: int,
    ring_stride: int,
    segments: NDArray[np.int64],
    tiles: int,
    message: NDArray[np.int32],
) -> None:
    end = np.int64(message[_LENGTH])
    for stamp in range(exchanged[0] + 1, step + 1):
        start = end
        end += 1
        for tile in range(1, tiles - 1):
            head = slot_of(stamp, ring_length, ring_stride) + segments[tile]
            for k in range(ring[head]):
                message[end + k] = ring[head + 1 + k]
            end += ring[head]
        message[start] = end - start - 1
    message[_LENGTH] = end


@kernel
def _swap(
    step: int,
    swap: int,
    outgoing: NDArray[np.int32],
    incoming: NDArray[np.int32],
    cursors: NDArray[np.int64],
    ranks: int,
    control: NDArray[np.int64],
) -> None:
    outgoing[_WISH] = wishes_to_end(control)
    room = call(swap, 0)
    outgoing[_LENGTH] = _BODY
    for rank in range(ranks):
        cursors[rank] = rank * room + _BODY
        if incoming[rank * room + _WISH]:
            grant_end(step, control)


@kernel
def _unpack(
    step: int,
    exchanged: NDArray[np.int64],
    ring: NDArray[np.int32],
    ring_length: int,
    ring_stride: int,
    segments: NDArray[np.int64],
    tiles: int,
    messages: NDArray[np.int32],
    cursors: NDArray[np.int64],
    own: int,
    ranks: int,
) -> None:
    for stamp in range(exchanged[0] + 1, step + 1):
        slot = slot_of(stamp, ring_length, ring_stride)
        before, after = slot + segments[0], slot + segments[tiles - 1]
        ring[before], ring[after] = 0, 0
        for rank in range(ranks):
            start, head = cursors[rank], before if rank < own else after
            count = messages[start]
            cursors[rank] = start + 1 + count
            if rank != own:
                for k in range(count):
                    ring[head + 1 + ring[head] + k] = messages[start + 1 + k]
                ring[head] += count

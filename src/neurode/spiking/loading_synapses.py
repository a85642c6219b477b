"""Reading the pieces in which a saved network keeps its synapses. A rank reads only those that it needs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurode.spiking.engine.learning import Learning
from neurode.spiking.engine.pieces import Piece
from neurode.spiking.engine.runs import LONGEST_DELAY, Runs, run_table
from neurode.spiking.engine.share import own_neurons
from neurode.spiking.engine.synapses import Synapses
from neurode.spiking.saving import Record
from neurode.support.arrays import offsets_from
from neurode.support.damage import checked_array, ensure
from neurode.support.ranks import Ranks
from neurode.support.sorting import inverse

Arrays = dict[str, NDArray[Any]]


def needed_pieces(network: Record, pathway: Record, ranks: Ranks) -> list[Record]:
    """Those with synapses onto this rank's neurons, and at least one."""
    pieces, first = pathway["pieces"], pathway["first_target"]
    edges = [edge for piece in pieces for edge in (piece["start"], piece["stop"])]
    ensure(edges == sorted(edges) and edges[0] == 0 and edges[1:-1:2] == edges[2::2], "the list of pieces")
    own = own_neurons(network["groups"][pathway["target"]]["size"], pathway["target"], ranks)
    needed = [x for x in pieces if max(first + x["start"], own.start) < min(first + x["stop"], own.stop)]
    return needed or pieces[:1]


def arrays_of_others(network: Record, ranks: Ranks) -> set[str]:
    return {
        name
        for pathway in network["pathways"]
        if "pieces" in pathway
        for needed in [needed_pieces(network, pathway, ranks)]
        for piece in pathway["pieces"]
        if piece not in needed
        for name in (*piece["arrays"].values(), *piece["values"].values())
    }


def upgrade_version_1(network: Record, arrays: Arrays) -> None:
    """It held each pathway whole, with the place in storage of each listed synapse."""
    for pathway in network["pathways"]:
        names = {
            x: pathway[x] for x in ("targets", "weights", "runs_per_source", "run_lengths", "run_delays")
        }
        if name := pathway.get("stored_at"):
            stored_at = checked_array(arrays[name], "stored_at", np.intp, within=(0, len(arrays[name]) - 1))
            ensure(np.bincount(stored_at) == 1, "stored_at")
            names["listed_at"], arrays[name] = name, inverse(stored_at)
        values = pathway["learning"]["values"] if pathway["learning"] else {}
        room = network["groups"][pathway["target"]]["size"] - pathway["first_target"]
        pathway["pieces"] = [{"start": 0, "stop": room, "arrays": names, "values": values}]


def read_piece(
    record: Record, arrays: Arrays, targets: int, learning: Learning | None, precision: str
) -> Piece:
    """It takes its arrays out of `arrays`, so that they are freed once it is cut."""
    span = range(record["start"], record["stop"])
    own = {name: arrays.pop(key) for name, key in record["arrays"].items()}
    synapses = _synapses(own, range(span.start, min(span.stop, targets)), bool(learning), precision)
    listed_at, values = None, {}
    if "listed_at" in own:
        listed_at = checked_array(own["listed_at"], "listed_at", np.intp, (len(synapses),))
    for name, scope in learning.scopes.items() if learning else ():
        if learning and name != "w":
            dtype, shape = np.float64 if scope == "shared" else precision, learning.size(name, synapses)
            values[name] = checked_array(arrays.pop(record["values"][name]), name, dtype, shape)
    return Piece(span, synapses, listed_at, values)


def _synapses(own: Arrays, span: range, is_plastic: bool, precision: str) -> Synapses:
    def array(name: str, dtype: Any, *shapes: tuple[int, ...], within: Any = None) -> NDArray[Any]:
        return checked_array(own[name], name, dtype, *shapes, within=within)

    targets = array("targets", None, within=(span.start, span.stop - 1))
    count = len(targets)
    lengths = array("run_lengths", np.int32, within=(1, count))
    delays = array("run_delays", np.int32, lengths.shape, within=(1, LONGEST_DELAY))
    first, edges = offsets_from(array("runs_per_source", np.int64, within=(0, count))), offsets_from(lengths)
    ensure(targets.dtype in (np.uint16, np.uint32), "the type of targets")
    ensure((first[-1], edges[-1]) == (len(lengths), count), "the wiring")
    ascends = targets[1:] >= targets[:-1]
    ascends[edges[1:-1] - 1] = True  # each run starts afresh
    ensure(ascends, "the order of targets")
    runs = Runs(first, run_table(edges[:-1], edges[1:], delays))
    ensure(np.diff(runs.names()) > 0, "the order of delays")
    weights = array("weights", precision, (count,), *([] if is_plastic else [(1,)]))
    return Synapses(targets, weights, runs, None)

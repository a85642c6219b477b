"""A network as a versioned archive. Loading checks every index, since compiled code will trust them."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any, TypeVar

import numpy as np

from neurode.connectionist.arguments import finite_array
from neurode.connectionist.columns import Column, Columns
from neurode.connectionist.connection import Connection
from neurode.connectionist.engine.sparse import Pattern
from neurode.connectionist.examples import Scaling
from neurode.connectionist.layer import Layer
from neurode.connectionist.predictor import Predictor
from neurode.connectionist.vocabulary import Vocabulary
from neurode.errors import FileError, NeurodeError
from neurode.families import Array
from neurode.support.arguments import indices
from neurode.support.storage import PathLike, load_archive, save_archive

Net = TypeVar("Net", bound=Predictor)
KIND, VERSION = "a neurode network", 1


def save(net: Predictor, epochs_trained: int, path: PathLike) -> None:
    net.check_complete()
    arrays = {f"bias{k}": layer.bias for k, layer in enumerate(net.layers) if layer.bias is not None}
    for k, connection in enumerate(net.connections):
        arrays[f"weights{k}"] = connection.values
        if connection.pattern:
            arrays |= {f"offsets{k}": connection.pattern.offsets, f"targets{k}": connection.pattern.ends}
    for name, scaling in (("x_scaling", net.x_scaling), ("y_scaling", net.y_scaling)):
        if scaling:
            arrays[name] = np.stack([scaling.centre, scaling.scale])
    metadata = {
        "seed": net.seed,
        "family": net.family.name,
        "precision": net.precision,
        "epochs_trained": epochs_trained,
        "layers": list(map(_describe_layer, net.layers)),
        "connections": list(map(_describe_connection, net.connections)),
        "columns": net.columns and asdict(net.columns),
        "vocabulary": net.vocabulary and asdict(net.vocabulary),
    }
    save_archive(path, KIND, VERSION, arrays, metadata)


def load(make: Callable[..., Net], path: PathLike) -> tuple[Net, int]:
    """The network, and the epochs for which it has been trained."""
    _, arrays, metadata = load_archive(path, KIND, VERSION)
    try:
        net = make(metadata["seed"], family=metadata["family"], precision=metadata["precision"])
        for k, layer in enumerate(metadata["layers"]):
            _add_layer(net, layer, arrays.get(f"bias{k}"))
        for k, connection in enumerate(metadata["connections"]):
            _add_connection(net, connection, arrays, k)
        _add_encodings(net, metadata, arrays)
        _check_sizes(net)
        return net, int(metadata["epochs_trained"])
    except (NeurodeError, KeyError, TypeError, ValueError) as error:
        raise FileError(
            f"{path} is damaged: its parts do not fit together. Copy or save it again."
        ) from error


def _describe_layer(layer: Layer) -> dict[str, Any]:
    names = ("name", "size", "is_input", "one_hot", "train_bias", "labels")
    return {name: getattr(layer, name) for name in names} | {"activation": layer.activation.name}


def _describe_connection(connection: Connection) -> dict[str, Any]:
    ends = {"source": connection.source.name, "target": connection.target.name}
    return ends | {"recurrent": bool(connection.recurrent), "trainable": bool(connection.trainable)}


def _add_layer(net: Predictor, stored: dict[str, Any], bias: Array | None) -> None:
    size, name = stored["size"], stored["name"]
    if stored["is_input"]:
        layer = net.inputs(size, one_hot=stored["one_hot"], name=name)
    else:
        layer = net.layer(size, stored["activation"], bias=bias, train_bias=stored["train_bias"], name=name)
    layer.labels = stored["labels"]


def _add_connection(net: Predictor, stored: dict[str, Any], arrays: dict[str, Array], k: int) -> None:
    source, target = net[stored["source"]], net[stored["target"]]
    net.check_direction(source, target, stored["recurrent"])
    pattern, count = None, source.size * target.size
    if f"offsets{k}" in arrays:
        ends = indices(arrays[f"targets{k}"], "targets", target.size).astype(np.int32)
        count = len(ends)
        offsets = (
            indices(arrays[f"offsets{k}"], "offsets", count + 1).astype(np.int32).reshape(source.size + 1)
        )
        if offsets[0] != 0 or offsets[-1] != count or (np.diff(offsets) < 0).any():
            raise ValueError("The offsets do not cover the targets.")
        pattern = Pattern(offsets, ends, target.size)
    values = finite_array(arrays[f"weights{k}"], "weights", net.dtype).reshape(count)
    net.connections.append(
        Connection(
            source, target, values, pattern, recurrent=stored["recurrent"], trainable=stored["trainable"]
        )
    )


def _add_encodings(net: Predictor, metadata: dict[str, Any], arrays: dict[str, Array]) -> None:
    net.x_scaling, net.y_scaling = (
        Scaling(*arrays[name]) if name in arrays else None for name in ("x_scaling", "y_scaling")
    )
    if columns := metadata["columns"]:
        inputs, targets = ([Column(**column) for column in columns[role]] for role in ("inputs", "targets"))
        net.columns = Columns(inputs, targets)
    if vocabulary := metadata["vocabulary"]:
        net.vocabulary = Vocabulary(**vocabulary)


def _check_sizes(net: Predictor) -> None:
    net.check_complete()
    inputs, outputs = sum(layer.columns for layer in net.input_layers), net.output.size
    fits = [
        not net.x_scaling or net.x_scaling.centre.shape == (inputs,),
        not net.y_scaling or net.y_scaling.centre.shape == (outputs,),
        not net.columns or len(net.columns.input_names()) == inputs,
        not net.columns or len(net.columns.output_names(net.family)) == outputs,
        not net.vocabulary or len(net.vocabulary) == net.layers[0].size == outputs,
    ]
    if not all(fits):
        raise ValueError("The columns or tokens do not match the layers.")

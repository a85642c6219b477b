"""Under MPI every rank sees all cells. So the first one's random values count, and it writes the files."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

from pyNN.recording import get_io

from neurode.support.ranks import world
from neurode.support.storage import writing

Value = TypeVar("Value")


def shared(value: Value, what: str) -> Value:
    """The first rank's value. Elsewhere in PyNN a generator needs no seed, as a rank uses only its part."""
    return world().once(lambda: value, f"setting {what}")


def write_once(write: Callable[[Any], None], file: Any) -> None:
    """`file` is a path or an open file. No other rank opens the path, which would empty it."""

    def write_to_path() -> None:
        with writing(file):
            write(os.fspath(file))

    world().once(
        write_to_path if isinstance(file, str | os.PathLike) else lambda: write(file), "writing a file"
    )


def write_blocks(blocks: Any, file: Any) -> None:
    """`file` is a path, whose suffix chooses the format, or one of Neo's IOs."""
    write_once(lambda io: (get_io(io) if isinstance(io, str) else io).write(blocks), file)

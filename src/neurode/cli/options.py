"""The options that most commands take."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from neurode.errors import NeurodeError

AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]
Report = Annotated[Path | None, Option(help="Write a self-contained HTML report.")]
Seed = Annotated[int | None, Option(help="Fix everything random.", show_default="a new one")]


def named_values(given: list[str] | None, option: str, example: str) -> dict[str, str]:
    """Of an option that is repeated, each time as NAME=VALUE."""
    parts = [setting.rpartition("=") for setting in given or []]
    if wrong := ["".join(part) for part in parts if not part[0]]:
        raise NeurodeError(f"{option} takes NAME=VALUE, such as {option} {example}, not {wrong[0]!r}.")
    return {name.strip(): value.strip() for name, _, value in parts}


def command_to_repeat(given_seed: int | None = None, used_seed: int | None = None) -> str:
    """This command as it was typed, with the seed that was drawn if none was given."""
    drawn = ["--seed", str(used_seed)] if given_seed is None and used_seed is not None else []
    return shlex.join(["neurode", *sys.argv[1:], *drawn])

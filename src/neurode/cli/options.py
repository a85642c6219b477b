"""The options that most commands take."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]
Report = Annotated[Path | None, Option(help="Write a self-contained HTML report.")]
Seed = Annotated[int | None, Option(help="Fix everything random.", show_default="a new one")]


def command_to_repeat(given_seed: int | None = None, used_seed: int | None = None) -> str:
    """This command as it was typed, with the seed that was drawn if none was given."""
    drawn = ["--seed", str(used_seed)] if given_seed is None and used_seed is not None else []
    return shlex.join(["neurode", *sys.argv[1:], *drawn])

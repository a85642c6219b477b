"""`neurode judge` and its commands."""

import atexit
import gc

import typer

from neurode.cli.judge.ask import ask
from neurode.cli.judge.compare import compare
from neurode.cli.judge.grade import grade
from neurode.cli.judge.names import names

judge = typer.Typer(
    no_args_is_help=True, help="Judge a chatbot's releases: is the new one better, and does it name people?"
)
judge.command()(ask)
judge.command()(compare)
judge.command()(grade)
judge.command()(names)


@judge.callback()
def _exit_promptly() -> None:
    """A last collection of garbage would spend 0.15 s on the classes of the openai client."""
    atexit.register(gc.freeze)

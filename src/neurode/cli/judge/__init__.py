"""`neurode judge` and its commands."""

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

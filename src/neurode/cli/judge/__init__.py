"""`neurode judge` and its commands."""

import typer

judge = typer.Typer(
    no_args_is_help=True, help="Judge a chatbot's releases: is the new one better, and does it name people?"
)

"""The `trader` command."""

import sys

import typer

from trader.cli import (
    bench,
    bridge,
    control,
    dashboard,
    data,
    doctor,
    evaluate,
    models,
    report,
    run,
    search,
    service,
    setup,
    train,
)
from trader.errors import InputError

app = typer.Typer(
    help="A DDPG trading daemon for MetaTrader 5 that keeps learning. Start with `trader demo`.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for commands in (
    setup,
    data,
    train,
    report,
    evaluate,
    search,
    bench,
    run,
    control,
    models,
    dashboard,
    doctor,
    bridge,
    service,
):
    app.add_typer(commands.app)


def main() -> None:
    try:
        app(prog_name="trader")
    except (InputError, OSError) as error:
        typer.secho(f"Error: {error}", fg="red", err=True)
        sys.exit(2)

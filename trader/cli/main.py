"""The `trader` command."""

import os
import sys
from pathlib import Path

import typer

from trader.cli import (
    bench,
    bridge,
    common,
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
from trader.cli.help import use_sections
from trader.errors import InputError

app = typer.Typer(
    help="A DDPG trading daemon for MetaTrader 5 that keeps learning. Start with `trader demo`.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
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
use_sections(app)


def main() -> None:
    try:
        if state_dir := _folder_of_a_plain_status(sys.argv[1:]):
            control.status(state_dir, as_json="--json" in sys.argv)
        else:
            app(prog_name="trader")
    except (InputError, OSError) as error:
        typer.secho(f"Error: {error}", fg="red", err=True)
        sys.exit(2)


def _folder_of_a_plain_status(words: list[str]) -> Path | None:
    """Typer loads pydantic to read any option, which takes as long as all the rest of `status`."""
    match words[:1] + [word for word in words[1:] if word != "--json"]:
        case ["status"]:
            return Path(os.environ.get(common.STATE_DIR_VARIABLE) or common.DEFAULT_STATE_DIR)
        case ["status", "--state-dir", folder]:
            return Path(folder)
        case ["status", option] if option.startswith("--state-dir="):
            return Path(option.partition("=")[2])
    return None

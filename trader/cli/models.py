"""`trader models` and `trader rollback`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trader.cli import common
from trader.errors import InputError

if TYPE_CHECKING:
    from trader.service.model_store import ModelStore

app = typer.Typer()
models_app = typer.Typer(invoke_without_command=True)
app.add_typer(models_app, name="models", rich_help_panel="Daemon", epilog="Example: trader models --state-dir state")

TAKEN_UP = "The daemon takes it up within seconds, or at its next start. The model that it replaces is kept."


@models_app.callback()
def models(
    context: typer.Context,
    state_dir: common.StateDirOption = common.DEFAULT_STATE_DIR,
    as_json: common.JsonOption = False,
) -> None:
    """List a daemon's current and earlier models, or install one."""
    context.obj = state_dir
    if context.invoked_subcommand:
        return
    rows = [row for store in _stores(state_dir) for row in store.listing()]
    if as_json:
        common.print_json({"models": rows})
    else:
        common.print_table([list(row.values())[:-1] for row in rows], ["Symbol", "Number", "Preset", "Learned to"])
        typer.echo("\n`trader rollback NUMBER` goes back to one. Number 0 is the model that the folder began with.")


@models_app.command(epilog="Example: trader models install eurusd.safetensors --state-dir state")
def install(
    context: typer.Context,
    path: Annotated[Path, typer.Argument(metavar="MODEL", help="A model from `trader train`.")],
    state_dir: Annotated[Path | None, typer.Option(help="The daemon's folder.")] = None,
) -> None:
    """Replace what the daemon has learned for a symbol."""
    from trader.agents.model_file import Model

    _store(state_dir or context.obj, Model.load(path).info.symbol).install(path)
    typer.echo(f"Installed {path}. {TAKEN_UP}")


@app.command(rich_help_panel="Daemon", epilog="Example: trader rollback 12 --symbol EURUSD")
def rollback(
    number: Annotated[int | None, typer.Argument(help="From `trader models`; else one step further back.")] = None,
    symbol: Annotated[str | None, typer.Option(help="Needed if the daemon trades several.")] = None,
    state_dir: common.StateDirOption = common.DEFAULT_STATE_DIR,
) -> None:
    """Go back to an earlier model."""
    from trader.market.bars import iso_time

    store = _store(state_dir, symbol)
    model = store.roll_back(number)
    typer.echo(f"Going back to the {store.symbol} model that had learned to {iso_time(model.info.trained_to)}.")
    typer.echo(TAKEN_UP)


def _stores(state_dir: Path) -> list[ModelStore]:
    from trader.service.model_store import ModelStore

    if stores := ModelStore.all_in(state_dir):
        return stores
    raise InputError(f"{state_dir} holds no models. Check --state-dir, or start with `trader run --model MODEL`.")


def _store(state_dir: Path, symbol: str | None) -> ModelStore:
    stores = _stores(state_dir)
    matching = [store for store in stores if symbol in (None, store.symbol)]
    if len(matching) != 1:
        problem = f"not {symbol}" if symbol else "so name one with --symbol"
        raise InputError(f"{state_dir} has models for {', '.join(store.symbol for store in stores)}, {problem}.")
    return matching[0]

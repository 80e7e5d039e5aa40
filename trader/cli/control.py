"""`trader status`, `pause`, `resume` and `flatten`."""

import time
from datetime import UTC, datetime
from pathlib import Path

import typer

from trader.cli import common
from trader.errors import InputError
from trader.service.state_folder import Command, StateFolder
from trader.service.status import Status, duration, is_alive, liveness
from trader.trading.journal import read_journal, read_meta

app = typer.Typer()
PANEL = "Daemon"
ANSWER_SECONDS = 10.0


@app.command(rich_help_panel=PANEL, epilog="Example: trader status --state-dir state")
def status(state_dir: common.StateDirOption = common.DEFAULT_STATE_DIR, as_json: common.JsonOption = False) -> None:
    """Show whether the daemon is alive, what can still be lost, and why it did or did not trade."""
    state = _read_status(state_dir)
    if as_json:
        common.print_json({"alive": is_alive(state), **state})
        return
    currency = state["currency"]
    allowances = ", ".join(f"{left:,.2f} to {limit.replace('_', ' ')}" for limit, left in state["allowances"].items())
    rows = [
        ("Daemon", liveness(state)),
        ("Account", f"{state['mode']} on {state['account']}, server time {_time(state['server_time'])}"),
        ("Equity", f"{state['equity']:,.2f} {currency}, {state['day_profit']:+,.2f} today"),
        ("Balance", f"{state['balance']:,.2f} {currency}, margin in use {state['margin']:,.2f}"),
        ("Can lose", f"{allowances}; {state['open_risk']:,.2f} is at risk now"),
    ]
    for symbol, lane in state["symbols"].items():
        age = lane["last_bar_age_seconds"]
        closed = "No bar yet." if age is None else f"Last bar closed {duration(age)} ago."
        rows += [(f"{symbol} {lane['timeframe']}", f"{closed} {lane['explanation']}"), ("", lane["standing"])]
    common.print_table(rows)
    typer.echo()
    if state["positions"]:
        headers = "Symbol", "Side", "Lots", "Opened", "Price", "Stop", "Target", "Profit"
        common.print_table(
            [
                (
                    *(held["symbol"], held["side"], held["lots"], _time(held["open_time"])),
                    *(held["open_price"], held["stop_loss"], held["take_profit"], f"{held['profit']:+,.2f}"),
                )
                for held in state["positions"]
            ],
            headers,
        )
    else:
        typer.echo("No open positions.")
    if state["foreign_positions"]:
        typer.echo(f"Positions that are not ours, and are left alone: {state['foreign_positions']}.")


@app.command(rich_help_panel=PANEL, epilog="Example: trader pause --state-dir state")
def pause(state_dir: common.StateDirOption = common.DEFAULT_STATE_DIR) -> None:
    """Open nothing new. Open positions are still looked after."""
    _send(state_dir, "pause")
    typer.echo("Paused until `trader resume`.")


@app.command(rich_help_panel=PANEL, epilog="Example: trader resume --state-dir state")
def resume(state_dir: common.StateDirOption = common.DEFAULT_STATE_DIR) -> None:
    """Trade again after a pause or a drawdown halt."""
    halt = _send(state_dir, "resume")["halt"]
    typer.echo(f"Resumed, but the {halt.replace('_', ' ')} limit still holds." if halt else "Resumed.")


@app.command(rich_help_panel=PANEL, epilog="Example: trader flatten --state-dir state")
def flatten(state_dir: common.StateDirOption = common.DEFAULT_STATE_DIR) -> None:
    """Close all our positions, and pause."""
    if positions := _send(state_dir, "flatten")["positions"]:
        typer.echo(f"Paused, with {len(positions)} still open. The daemon keeps trying to close them.")
        raise typer.Exit(1)
    typer.echo("Flat, and paused until `trader resume`.")


def _read_status(state_dir: Path) -> Status:
    with read_journal(state_dir) as connection:
        state: Status | None = read_meta(connection, "status")
    if state is None:
        raise InputError(f"No daemon has reported in {state_dir}. For a replay, use `trader report {state_dir}`.")
    return state


def _send(state_dir: Path, command: Command) -> Status:
    """The daemon's status once it has obeyed. Exits if it is not there to."""
    folder, was_alive = StateFolder(state_dir), is_alive(_read_status(state_dir))
    folder.send(command)
    if not was_alive:
        typer.echo(f"The daemon is not running, so nothing has changed yet. It will {command} when it starts.")
        raise typer.Exit(1 if command == "flatten" else 0)
    deadline = time.monotonic() + ANSWER_SECONDS
    while command in folder.waiting_commands():
        if time.monotonic() > deadline:
            typer.echo(f"The daemon has not answered. It will {command} as soon as it can.")
            raise typer.Exit(1)
        time.sleep(0.05)
    return _read_status(state_dir)


def _time(server_time: int) -> str:
    return f"{datetime.fromtimestamp(server_time, UTC):%Y-%m-%d %H:%M}"

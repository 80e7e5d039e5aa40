"""`trader dashboard`."""

import os
from typing import Annotated

import typer

from trader.cli import common
from trader.errors import InputError

app = typer.Typer()


@app.command(rich_help_panel="Daemon", epilog="Example: trader dashboard --state-dir state")
def dashboard(
    state_dir: common.StateDirOption = common.DEFAULT_STATE_DIR,
    port: Annotated[int, typer.Option(min=0, max=65535, help="On loopback; 0 takes a free one.")] = 8230,
    other_hosts: Annotated[
        list[str] | None,
        typer.Option("--allow-host", metavar="NAME", help="Also answer a private proxy that calls it by this name."),
    ] = None,
) -> None:
    """Watch a daemon in the browser. It is read-only, and listens on this machine alone."""
    from trader.service.dashboard import LOOPBACK, dashboard_server
    from trader.trading.journal import JOURNAL_NAME

    if not (state_dir / JOURNAL_NAME).is_file():
        raise InputError(
            f"{state_dir} holds no journal. Start `trader run` first, or name its folder with --state-dir."
        )
    if hasattr(os, "nice"):
        os.nice(10)  # The daemon comes first whenever both want the processor.
    server = dashboard_server(state_dir, port, other_hosts or ())
    port = server.effective_port
    typer.echo("Dashboard: " + typer.style(f"http://{LOOPBACK}:{port}/", bold=True) + "  (Ctrl+C stops it)")
    typer.echo(
        "It has no password, so never publish its port. From a phone or another computer, open a tunnel:\n"
        f"  ssh -N -L {port}:{LOOPBACK}:{port} USER@THIS_HOST\nand visit the same address there."
    )
    server.run()

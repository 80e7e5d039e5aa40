"""`trader doctor`."""

from typing import Annotated, Literal

import typer

from trader.cli import common

app = typer.Typer()
_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


@app.command(rich_help_panel="Terminal", epilog="Example: trader doctor --mode live --config config.toml")
def doctor(
    mode: Annotated[Literal["paper", "live"], typer.Option(help="The mode that must be able to run.")] = "paper",
    symbol: Annotated[str | None, typer.Option("--symbol", help="Else the config's symbols.")] = None,
    config_path: common.ConfigOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Check the device, bridge, account, symbols and clock. Sends no order, and exits with 1 if a check fails."""
    from trader.service.doctor import examine

    findings = []
    for finding in examine(common.load_config(config_path, symbols=symbol), live=mode == "live"):
        findings.append(finding)
        if not as_json:
            verdict = typer.style(f"{finding.verdict:<7}", fg=_COLOURS[finding.verdict])
            typer.echo(f"{verdict}  {finding.subject:<12}  {finding.message}")
    is_ready = all(finding.verdict != "failed" for finding in findings)
    if as_json:
        common.print_json({"ok": is_ready, "checks": [finding._asdict() for finding in findings]})
    elif is_ready:
        common.suggest("run", "--mode", mode, *(("--config", config_path) if config_path else ()))
    raise typer.Exit(0 if is_ready else 1)

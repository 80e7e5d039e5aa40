"""`trader units` and `trader alert`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trader.cli import common
from trader.errors import InputError

if TYPE_CHECKING:
    from trader.service.alert_settings import AlertSettings

app = typer.Typer()
PANEL = "Daemon"


@app.command(rich_help_panel=PANEL, epilog="Example: sudo /opt/trader/venv/bin/trader units /")
def units(
    root: Annotated[Path, typer.Argument(metavar="ROOT", help="/ to install; any other folder to look first.")],
) -> None:
    """Write the systemd units for this copy, with traderctl, a config and a token. Yours are kept."""
    from trader.config import commented_config
    from trader.service.units import installed_program, out_of_reach, systemd_version, write_units

    program, is_installing = installed_program(), root.resolve() == Path("/")
    if problem := out_of_reach(program):
        if is_installing:
            raise InputError(problem)
        common.warn(problem)
    for path in write_units(root, program, systemd_version(), commented_config()):
        typer.echo(f"Wrote {path}")
    if is_installing:
        typer.echo("\nNext: systemd-sysusers && systemd-tmpfiles --create trader.conf && systemctl daemon-reload")
    else:
        common.suggest("units", "/")


@app.command(rich_help_panel=PANEL, epilog="Example: TRADER_ALERT_URLS=ntfys://my-topic trader alert")
def alert(
    message: Annotated[str, typer.Argument(help="What to say.")] = "alerts reach you.",
    failure: Annotated[
        str | None, typer.Option(metavar="UNIT:RESULT:STATUS", help="Report a failed unit, as the units do.")
    ] = None,
    config_path: common.ConfigOption = None,
) -> None:
    """Send a test message to each alert channel, and one heartbeat."""
    is_sent = _report_failure(failure, config_path) if failure else _try_out(message, config_path)
    if not is_sent:
        typer.echo("Check the URL and the network. `apprise -vv -b test URL` says what a channel answers.", err=True)
        raise typer.Exit(1)


def _try_out(message: str, config_path: Path | None) -> bool:
    from trader.service.alert_channels import Heartbeat, open_channels
    from trader.service.alerts import trial_alert

    settings = common.load_config(config_path).alerts
    channels = open_channels(settings.channel_urls())
    heartbeats = [Heartbeat(url)] if (url := settings.heartbeat()) else []
    if not channels and not heartbeats:
        raise InputError(
            "No alert channel is set. Put Apprise URLs, one a line, in /etc/trader/credentials/alert-urls for the "
            "service; else in TRADER_ALERT_URLS, or in a file that `[alerts] urls_file` names."
        )
    results = [_told(channel.name, channel.send(trial_alert(message))) for channel in channels]
    return all([*results, *(_told(heartbeat.name, heartbeat.send()) for heartbeat in heartbeats)])


def _report_failure(failure: str, config_path: Path | None) -> bool:
    from trader.service.alert_channels import Channel
    from trader.service.alerts import failure_alert

    settings, problem = _settings_or_defaults(config_path)
    news, stamp = failure_alert(failure, problem)
    if stamp.is_within(60 * settings.spacing_minutes):
        typer.echo("This unit's last failure was reported a short while ago.")
        return True
    results = []
    for number, url in enumerate(settings.channel_urls(), 1):
        try:
            channel = Channel(number, url)
        except InputError as error:  # This may be why the daemon failed, and the other channels can say so.
            common.warn(str(error))
            results.append(False)
        else:
            results.append(_told(channel.name, channel.send(news)))
    if any(results):
        stamp.renew()
    return all(results)


def _settings_or_defaults(config_path: Path | None) -> tuple[AlertSettings, str]:
    """A broken config is a likely cause of the failure, and the credential's URLs still work without it."""
    from trader.service.alert_settings import AlertSettings

    try:
        return common.load_config(config_path).alerts, ""
    except (InputError, OSError) as error:
        return AlertSettings(), str(error)


def _told(name: str, is_sent: bool) -> bool:
    typer.echo(f"{name}: {'sent' if is_sent else 'FAILED'}")
    return is_sent

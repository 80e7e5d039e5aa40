"""`trader bench`."""

import typer

from trader.cli.common import ConfigOption, JsonOption, load_config, print_json, print_table

app = typer.Typer()


@app.command(rich_help_panel="Research", epilog="Example: TRADER_DEVICE=cpu trader bench")
def bench(config: ConfigOption = None, as_json: JsonOption = False) -> None:
    """Time the article's networks on this device."""
    from trader.agents.learner_speed import BATCH_SIZES, time_article_networks
    from trader.compute.device import select_device

    device = select_device(load_config(config).device)
    figures = time_article_networks()
    if as_json:
        print_json({"device": device.name, **figures})
        return
    labels = {"act": "One action", **{f"update_{rows}": f"One update, batch {rows}" for rows in BATCH_SIZES}}
    typer.echo(device.name)
    print_table(((labels[key], f"{value:,.0f}") for key, value in figures.items()), headers=("Work", "Microseconds"))

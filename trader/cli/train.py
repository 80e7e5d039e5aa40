"""`trader train` and `trader replay`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from trader.cli import common
from trader.cli.results import print_results
from trader.errors import InputError

app = typer.Typer()
PANEL = "Research"


@app.command(
    rich_help_panel=PANEL, epilog="Example: trader train EURUSD_H1.csv --to 2024-01-01 --out eurusd.safetensors"
)
@common.reads_bars
def train(
    file: common.BarFileArgument,
    out: Annotated[Path | None, typer.Option(help="The model to write; else SYMBOL_TIMEFRAME.safetensors.")] = None,
    preset: common.PresetOption = None,
    seed: common.SeedOption = None,
    keep: Annotated[Literal["best", "last"], typer.Option(help="The best on held-out bars, or the last.")] = "best",
    symbol: common.SymbolOption = None,
    start: common.FromOption = None,
    end: common.ToOption = None,
    config_path: common.ConfigOption = None,
    as_json: common.JsonOption = False,
    *,
    data: common.Reading,
) -> None:
    """Train a model on a bar file. If interrupted, the same command carries on."""
    from trader.market.bars import DAY_SECONDS, iso_time
    from trader.research.training import train_to_file

    config = common.load_config(config_path, preset=preset, seed=seed, data=data)
    market = common.load_market(config, file, symbol, end)
    out = out or Path(f"{market.spec.name}_{market.bars.timeframe}.safetensors")
    with common.progress_bar("Training") as progress:
        info = train_to_file(config, market, out, common.parse_time(start) or 0, keep, progress).info
    first, last = iso_time(info.trained_from), iso_time(info.trained_to)
    if as_json:
        described = info.model_dump(mode="json", include={"preset", "symbol", "timeframe", "seed", "summary"})
        common.print_json({"model": str(out), **described, "trained_from": first, "trained_to": last})
        return
    typer.echo(f"Wrote {out}: {info.preset}, {info.symbol} {info.timeframe}, {first[:10]} to {last[:10]}.")
    typer.echo(info.summary)
    same = {"symbol": symbol, "config": config_path, **data}
    if end:
        unseen = iso_time(info.trained_to + DAY_SECONDS)[:10]
        common.suggest("replay", file, "--model", out, "--from", unseen, "--out", f"runs/{out.stem}-replay", **same)
    else:
        common.suggest("evaluate", file, "--out", f"runs/{out.stem}", preset=preset, **same)


@app.command(
    rich_help_panel=PANEL,
    epilog="Example: trader replay EURUSD_H1.csv --model eurusd.safetensors --from 2024-01-01 --out runs/2024",
)
@common.reads_bars
def replay(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="A bar file for each symbol.")],
    model_paths: Annotated[list[Path], typer.Option("--model", help="A model for each file. It is never changed.")],
    out: Annotated[Path, typer.Option(help="The folder for the journal and report.")] = Path("runs/replay"),
    learn: Annotated[bool, typer.Option("--learn", help="Keep learning, as the daemon does.")] = False,
    minutes: Annotated[
        list[Path] | None, typer.Option(help="M1 bars for each file, to settle whether stop or target came first.")
    ] = None,
    symbol: common.SymbolOption = None,
    start: common.FromOption = None,
    end: common.ToOption = None,
    config_path: common.ConfigOption = None,
    as_json: common.JsonOption = False,
    *,
    data: common.Reading,
) -> None:
    """Trade past bars with a model, on the simulated broker and under the risk guard."""
    from trader.research.evaluation import EVALUATION_NAME
    from trader.trading.markets import read_markets, unlike_training
    from trader.trading.replay import replay_to_folder

    if (out / EVALUATION_NAME).exists():
        raise InputError(f"{out} holds an evaluation, whose report would be replaced. Choose another --out.")
    config = common.load_config(config_path, data=data)
    markets, models = read_markets(config, files, model_paths, symbol, common.parse_time(end), minutes or ())
    start_time = common.parse_time(start) or 0
    for market, model in zip(markets, models, strict=True):
        for difference in unlike_training(model, market.bars.between(start_time, None)):
            common.warn(difference)
    with common.progress_bar("Replaying") as progress:
        replay_to_folder(config, markets, models, out, start_time=start_time, learn=learn, progress=progress)
    print_results(out, as_json=as_json)

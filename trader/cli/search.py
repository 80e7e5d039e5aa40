"""`trader search`."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from trader.cli import common, evaluate
from trader.errors import InputError

if TYPE_CHECKING:
    from trader.config import Config

app = typer.Typer()
BEST_CONFIG_NAME = "best.toml"


@app.command(rich_help_panel="Research", epilog="Example: trader search EURUSD_H1.csv --trials 40 --out runs/search")
@common.reads_bars
def search(
    files: evaluate.FilesArgument,
    out: evaluate.OutOption = Path("runs/search"),
    preset: common.PresetOption = None,
    trials: Annotated[int | None, typer.Option(help="Sets of settings to try; else 24.")] = None,
    final_from: Annotated[
        str | None, typer.Option(metavar="DATE", help="Where the final stretch begins; else the last quarter.")
    ] = None,
    seed: common.SeedOption = None,
    attempts: evaluate.AttemptsOption = None,
    judge: evaluate.JudgeOption = None,
    workers: evaluate.WorkersOption = None,
    cluster: evaluate.ClusterOption = None,
    symbol: common.SymbolOption = None,
    start: common.FromOption = None,
    end: common.ToOption = None,
    config_path: common.ConfigOption = None,
    as_json: common.JsonOption = False,
    *,
    data: common.Reading,
) -> None:
    """Search settings, and judge the best once on bars that no trial saw. If interrupted, it carries on."""
    if not find_spec("optuna"):
        raise InputError("Searching needs Optuna. Install it with `pip install optuna`.")
    options = {"attempts": attempts, "judge": judge, "workers": workers, "cluster": cluster}
    config = common.load_config(
        config_path, preset=preset, seed=seed, data=data, evaluate=options, search={"trials": trials}
    )
    markets = evaluate.load_markets(config, files, symbol, end)
    start_time, final_time = common.parse_time(start) or 0, common.parse_time(final_from)

    from trader.research import search as searching
    from trader.research.search_space import with_values

    with common.progress_bar("Searching") as progress:
        found = searching.search(
            config,
            config.search,
            config.evaluate,
            markets,
            out,
            start_time=start_time,
            final_time=final_time,
            progress=progress,
        )
    result, best, path = found.evaluation, found.best, out / BEST_CONFIG_NAME
    # Evaluating the winner again is one more attempt.
    counted = {"attempts": result.attempts + 1}
    winner = with_values(config, best.values)
    _write_config(winner.changed(symbols=result.symbols, timeframe=result.timeframe, evaluate=counted), path)
    if not as_json:
        typer.echo(f"The best of {len(found.trials)} trials had a Sharpe ratio of {best.sharpe:.2f} in the search.")
        rows = [(key, f"{value:.4g}" if isinstance(value, float) else value) for key, value in best.values.items()]
        common.print_table([*rows, ("Config", f"{path}{'' if rows else ' (no setting changed)'}")])
        typer.echo()
    trial_rows = [trial._asdict() for trial in found.trials]
    evaluate.show_evaluation(result, out, as_json=as_json, config=str(path), best=best._asdict(), trials=trial_rows)
    if not as_json and result.verdict == "edge":
        common.suggest("train", files[0], "--config", path, symbol=symbol)


def _write_config(config: Config, path: Path) -> None:
    """All that was set, so that the daemon keeps its limits and alerts. Those may hold secrets, so it is private."""
    import tomli_w

    given = config.model_dump(exclude_unset=True, exclude_none=True)
    path.unlink(missing_ok=True)
    path.touch(0o600)
    path.write_text(tomli_w.dumps({"format": config.format} | _plain(given)), "utf-8")


def _plain(value: Any) -> Any:
    """In TOML's types, with secrets as they were written."""
    from pydantic import SecretStr
    from pydantic_core import to_jsonable_python

    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, tuple):
        return [_plain(each) for each in value]
    return value.get_secret_value() if isinstance(value, SecretStr) else to_jsonable_python(value)

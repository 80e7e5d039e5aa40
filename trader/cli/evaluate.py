"""`trader evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from trader.cli import common
from trader.errors import InputError

if TYPE_CHECKING:
    from trader.config import Config
    from trader.research.evaluation import Evaluation, Figures
    from trader.trading.markets import Market

app = typer.Typer()

FilesArgument = Annotated[list[Path], typer.Argument(metavar="FILE...", help="Several symbols share one account.")]
OutOption = Annotated[Path, typer.Option(help="The folder for the result, its report and finished jobs.")]
AttemptsOption = Annotated[int | None, typer.Option(help="How many variants you have tried, counting this one.")]
JudgeOption = Annotated[str | None, typer.Option(help="What the verdict is about: learning (the default) or frozen.")]
WorkersOption = Annotated[int | None, typer.Option(help="Jobs to run at once; else one for each core.")]
ClusterOption = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run the jobs on.")]
VERDICT_COLOURS = {"edge": "green", "no edge": "red", "inconclusive": "yellow"}


@app.command(rich_help_panel="Research", epilog="Example: trader evaluate EURUSD_H1.csv --out runs/eurusd")
@common.reads_bars
def evaluate(
    files: FilesArgument,
    out: OutOption = Path("runs/evaluation"),
    preset: common.PresetOption = None,
    folds: Annotated[int | None, typer.Option(help="Stretches to test; else 4.")] = None,
    seeds: Annotated[int | None, typer.Option(help="Models to train for each stretch; else 3.")] = None,
    seed: common.SeedOption = None,
    attempts: AttemptsOption = None,
    judge: JudgeOption = None,
    workers: WorkersOption = None,
    cluster: ClusterOption = None,
    symbol: common.SymbolOption = None,
    start: common.FromOption = None,
    end: common.ToOption = None,
    config_path: common.ConfigOption = None,
    as_json: common.JsonOption = False,
    *,
    data: common.Reading,
) -> None:
    """Find out whether there is an edge, on bars that the models never saw. If interrupted, it carries on."""
    options = {"folds": folds, "seeds": seeds, "attempts": attempts, "judge": judge}
    options |= {"workers": workers, "cluster": cluster}
    config = common.load_config(config_path, preset=preset, seed=seed, data=data, evaluate=options)
    markets, start_time = load_markets(config, files, symbol, end), common.parse_time(start) or 0

    from trader.research import walk_forward

    with common.progress_bar("Evaluating") as progress:
        result, _ = walk_forward.evaluate(
            config, config.evaluate, markets, out, start_time=start_time, progress=progress
        )
    show_evaluation(result, out, as_json=as_json)


def load_markets(config: Config, files: list[Path], symbol: str | None, end: str | None) -> list[Market]:
    if symbol and len(files) > 1:
        raise InputError("--symbol names one file's symbol. For several, name the files as in EURUSD_H1.csv.")
    return [common.load_market(config, file, symbol, end) for file in files]


def show_evaluation(result: Evaluation, folder: Path, *, as_json: bool, **more_json: Any) -> None:
    """Write the report, and print the result."""
    from trader.report.evaluation import write_evaluation_report
    from trader.research.evaluation import LABELS

    report = write_evaluation_report(folder)
    if as_json:
        common.print_json(result.model_dump(mode="json") | {"report": str(report)} | more_json)
        return
    market = f"{', '.join(result.symbols)} {result.timeframe}{' (generated)' if result.generated else ''}"
    typer.echo(f"{market}, {result.preset} preset, on unseen bars from {result.first} to {result.last}\n")
    rows = [
        (LABELS[name] + " (judged)" * (name == result.judged), *_cells(figures))
        for name, figures in result.results.items()
    ]
    common.print_table(rows, ("", "Sharpe", "Return a year", "Drawdown", "Trades"))
    typer.echo()
    common.print_table(_details(result))
    for note in result.notes:
        typer.echo(f"\n{note}")
    typer.echo(f"\nReport: {report}\n")
    typer.secho(f"Verdict: {result.verdict}", fg=VERDICT_COLOURS[result.verdict], bold=True)
    typer.echo(result.reason)


def ratio_text(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def _cells(figures: Figures) -> tuple[str, ...]:
    trades = "" if figures.trades is None else f"{figures.trades:,}"
    return ratio_text(figures.sharpe), f"{figures.annual_return:.1%}", f"{figures.drawdown:.1%}", trades


def _details(result: Evaluation) -> list[tuple[str, str]]:
    def sharpes(parts: list[Any]) -> str:
        return "  ".join(ratio_text(getattr(part, result.judged).sharpe) for part in parts)

    attempts = f"{result.attempts:,} attempt{'s' * (result.attempts > 1)}"
    breaches = (f"{each.chance:.1%} for {each.setting} of {each.limit * 100:g}%" for each in result.breaches)
    return [
        ("Sharpe by fold", sharpes(result.folds)),
        ("Sharpe by seed", sharpes(result.seeds)),
        ("Deflated Sharpe", f"{ratio_text(result.deflated_sharpe)} after {attempts}; an edge needs 0.95"),
        ("Random runs beaten", f"{result.random_beaten:.0%}"),
        ("Breach in a year", ", ".join(breaches)),
    ]

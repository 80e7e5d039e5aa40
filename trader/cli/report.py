"""`trader report`."""

from pathlib import Path
from typing import Annotated

import typer

from trader.cli import common
from trader.cli.results import print_results

app = typer.Typer()


@app.command(rich_help_panel="Research", epilog="Example: trader report runs/2024")
def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A replay's, a daemon's or an evaluation's folder.")],
    quick: Annotated[bool, typer.Option("--quick", help="Do not replay a daemon's bars with its first model.")] = False,
    as_json: common.JsonOption = False,
) -> None:
    """Write report.html, trades.csv and equity.csv into a folder. Its daemon may be running."""
    from trader.report.evaluation import write_evaluation_report
    from trader.research.evaluation import EVALUATION_NAME, load_evaluation
    from trader.trading.journal import JOURNAL_NAME

    if (folder / JOURNAL_NAME).exists() or not (folder / EVALUATION_NAME).exists():
        print_results(folder, as_json=as_json, replay_frozen=not quick)
        return
    page, evaluation = write_evaluation_report(folder), load_evaluation(folder)
    if as_json:
        common.print_json(evaluation.model_dump(mode="json") | {"report": str(page)})
        return
    typer.secho(f"{evaluation.verdict.capitalize()}. {evaluation.reason}", bold=True)
    typer.echo(f"\nReport: {page}")

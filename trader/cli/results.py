"""Prints the result of a replay or a daemon's run."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from trader.cli import common

if TYPE_CHECKING:
    from trader.agents.protocol import Progress
    from trader.trading.results import Results

SHOWN_REASONS = 4


def print_results(folder: Path, *, as_json: bool, write_report: bool = True, replay_frozen: bool = True) -> None:
    from trader.report import run
    from trader.service.review import load_reviewed
    from trader.trading.results import load_results

    if write_report:
        with _review_progress() as progress:
            results, review = load_reviewed(folder, replay_frozen=replay_frozen, progress=progress)
        page = run.write_report(results, folder, review)
    else:
        results, review, page = load_results(folder), None, None
    if as_json:
        common.print_json(results.summary | ({"report": str(page)} if page else {}))
        return
    _print_outcome(results)
    if review and review.fills:
        typer.echo()
        common.print_table(
            [("Simulator", review.fills.verdict(results.info.currency)), ("Learning", review.learning_verdict())]
        )
    if page:
        typer.echo(f"\nReport: {page}, beside trades.csv and equity.csv.")
    else:
        common.suggest("report", folder)


@contextmanager
def _review_progress() -> Iterator[Progress]:
    """A bar that appears only once there is progress to show, as most folders have nothing to replay."""
    with ExitStack() as stack:
        bar = cache(lambda: stack.enter_context(common.progress_bar("Reviewing")))
        yield lambda done, total, note: bar()(done, total, "")


def _print_outcome(results: Results) -> None:
    from trader.report import outcome
    from trader.report.wording import percent, words

    typer.echo(f"\n{outcome.subject(results)}.")
    typer.secho(outcome.sentence(results), bold=True)
    if results.summary["trades"]:
        figures = outcome.headline_figures(results)
        width = max(len(figure.value) for figure in figures)
        typer.echo()
        common.print_table((each.label, each.value.rjust(width), each.remark) for each in figures)
    if reasons := outcome.reason_counts(results)[:SHOWN_REASONS]:
        typer.echo("\nBars that were not traded:")
        common.print_table((words(each.code), percent(each.share).rjust(6), each.meaning) for each in reasons)
    if cautions := outcome.cautions(results):
        typer.echo()
        common.print_table(("Note", caution) for caution in cautions)

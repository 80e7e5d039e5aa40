"""The report on a walk-forward evaluation."""

from pathlib import Path

import numpy as np
import pandas as pd

from trader.errors import InputError
from trader.market.bars import Floats
from trader.report.charts import Chart, Line, line_chart
from trader.report.outcome import GENERATED, Figure
from trader.report.page import render, write_page
from trader.report.wording import counted, number, percent, tone
from trader.research.evaluation import CURVES_NAME, LABELS, Evaluation, load_curves, load_evaluation
from trader.trading.statistics import falls


def write_evaluation_report(folder: Path) -> Path:
    """Write `report.html` beside an evaluation's files, and return its path."""
    evaluation = load_evaluation(folder)
    try:
        charts = _charts(evaluation, load_curves(folder))
    except (KeyError, ValueError) as error:
        raise InputError(f"{folder / CURVES_NAME} is damaged. Run `trader evaluate FILE --out {folder}`.") from error
    subject = (
        f"Walk-forward test of the {evaluation.preset} preset on {', '.join(evaluation.symbols)} "
        f"{evaluation.timeframe}, {evaluation.first[:10]} to {evaluation.last[:10]}, all out-of-sample"
    )
    says_generated = any("generated" in note for note in evaluation.notes)
    content = render(
        "evaluation.html",
        evaluation=evaluation,
        subject=subject,
        cautions=[GENERATED] * (evaluation.generated and not says_generated) + evaluation.notes,
        headline=_headline(evaluation),
        labels=LABELS,
        charts=charts,
    )
    return write_page(folder, subject, content)


def _headline(evaluation: Evaluation) -> list[Figure]:
    judged, interval = evaluation.results[evaluation.judged], evaluation.sharpe_interval
    earning = sum(getattr(seed, evaluation.judged).total_return > 0 for seed in evaluation.seeds)
    return [
        Figure(
            "Sharpe ratio",
            number(evaluation.sharpe),
            "95%: {} to {}".format(*map(number, interval)) if interval else "",
        ),
        Figure(
            "Confidence", percent(evaluation.deflated_sharpe, 0), f"after {counted(evaluation.attempts, 'attempt')}"
        ),
        Figure("Return a year", percent(judged.annual_return, signed=True), "after costs", tone(judged.annual_return)),
        Figure("Drawdown", percent(judged.drawdown), "between days' ends"),
        Figure("Beats random entries", percent(evaluation.random_beaten, 0), "of their runs"),
        Figure("Seeds that earned", f"{earning} of {len(evaluation.seeds)}"),
    ]


def _charts(evaluation: Evaluation, curves: pd.DataFrame) -> dict[str, Chart]:
    time = curves.index.to_numpy("datetime64[s]").astype(np.int64)

    def returns(column: str) -> Floats:
        return np.asarray(curves[column].to_numpy(float) / evaluation.deposit - 1)

    judged, other = evaluation.judged, "frozen" if evaluation.judged == "learning" else "learning"
    lines = [
        Line(LABELS[judged], time, returns(judged)),
        Line(LABELS[other], time, returns(other), "third", "thin"),
        Line(LABELS["doubled_costs"], time, returns("doubled_costs"), "second", "thin"),
        Line(LABELS["buy_and_hold"], time, returns("buy_and_hold"), "faint", "thin"),
        *(
            Line("Random entries, middle 90%", time, returns(f"random_{end}"), "loss", "hair")
            for end in ("low", "high")
        ),
        *(Line("Each seed", time, returns(f"seed_{each.seed}"), "accent", "hair") for each in evaluation.seeds),
    ]
    equity = curves[judged].to_numpy(float)
    drawdown = Line("Drawdown", time, -falls(evaluation.deposit, equity, equity, 0 * equity)[1], "loss", "area")
    return {"returns": line_chart(lines, "percent", "test"), "drawdown": line_chart([drawdown], "percent", "test")}

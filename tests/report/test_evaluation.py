import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from tests.report.journals import MARKUP
from tests.report.pages import charts_of, parse, text_of
from trader.cli.main import app
from trader.errors import InputError
from trader.report.evaluation import write_evaluation_report
from trader.research.evaluation import LABELS, Breach, Evaluation, Figures, FoldResult, SeedResult, save_evaluation


def save(folder, sharpe=0.25, **changes):
    figures = Figures(sharpe=sharpe, total_return=0.02, annual_return=0.01, drawdown=0.04, trades=7)
    modes, dates = {"learning": figures, "frozen": figures}, {"first": "2024-01-02", "last": "2024-01-04"}
    fields = {
        **dates,
        "verdict": "no edge",
        "reason": "It lost.",
        "judged": "learning",
        "symbols": [MARKUP],
        "timeframe": "H1",
        "preset": "default",
        "generated": False,
        "currency": "USD",
        "deposit": 100,
        "days": 3,
        "gap_bars": 24,
        "sharpe": sharpe,
        "sharpe_interval": sharpe and (-0.5, 0.9),
        "deflated_sharpe": sharpe and 0.6,
        "attempts": 1,
        "worthwhile_sharpe": 1,
        "random_beaten": 0.5,
        "results": dict.fromkeys(LABELS, figures),
        "folds": [FoldResult(trained_from="2023-01-02", trained_to="2023-12-29", halts=0, **dates, **modes)],
        "seeds": [SeedResult(seed=41, **modes)],
        "breaches": [Breach(setting="drawdown", limit=0.1, chance=0.3)],
        "notes": ["Three days are few."],
        "settings": {},
    }
    columns = [*LABELS, "random_low", "random_high", "seed_41"]
    days = pd.date_range("2024-01-01", periods=4, name="date")
    save_evaluation(
        folder, Evaluation(**fields | changes), pd.DataFrame(dict.fromkeys(columns, (100, 110, 99, 102)), days)
    )
    return folder


def test_it_leads_with_the_verdict_and_shows_folds_seeds_and_baselines(tmp_path):
    page = parse(write_evaluation_report(save(tmp_path)).read_text())

    assert page.find(".//h1").text_content() == "No edge. It lost."
    assert "2024-01-02 to 2024-01-04 2023-01-02 to 2023-12-29 0.25" in text_of(page, "folds")
    assert "41 0.25 0.25 +2.0%" in text_of(page, "seeds")
    assert all(label in text_of(page, "baselines") for label in LABELS.values())
    assert np.allclose(charts_of(page)["drawdown"]["series"][0]["y"], [0, 0, -0.1, -8 / 110])
    assert MARKUP in text_of(page)
    assert not page.findall(".//img")


def test_a_generated_market_on_which_nothing_was_traded_reads_well(tmp_path):
    text = text_of(parse(write_evaluation_report(save(tmp_path, None, generated=True)).read_text()))

    assert "No edge, on a generated market." in text
    assert "None" not in text


def test_the_command_serves_an_evaluation(tmp_path):
    done = CliRunner().invoke(app, ["report", str(save(tmp_path)), "--json"])

    assert json.loads(done.stdout)["verdict"] == "no edge"
    assert (tmp_path / "report.html").exists()


def test_damaged_curves_are_named(tmp_path):
    (save(tmp_path) / "curves.csv").write_text("date,other\n2024-01-01,1\n")

    with pytest.raises(InputError, match=r"curves\.csv"):
        write_evaluation_report(tmp_path)

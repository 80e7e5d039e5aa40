import csv
import json

import numpy as np
import pytest
from typer.testing import CliRunner

from tests.market.test_bar_file import BARS, CLEAN, FIFTH
from trader.cli.data import app
from trader.market.bar_file import DataSettings, read_bars
from trader.market.export import write_bars
from trader.market.generated import generate_market
from trader.market.inspection import inspect_bar_file


def inspect(path):
    return inspect_bar_file(path, DataSettings(), "NY+7")


def test_real_forms_give_the_expected_values(shared_data):
    rows = list(csv.DictReader((shared_data / "forms_expected.csv").read_text().splitlines()))
    assert len(rows) == 16
    for row in rows:
        facts = inspect(shared_data / "forms" / row.pop("file"))
        assert {key: str(facts[key]) for key in row} == row


@pytest.mark.parametrize(
    ("name", "timeframe", "last", "last_close"),
    [
        ("fxcm_bid_ask.csv", "H1", "2020-01-24T11:00:00", 1.1035),
        ("investing_es_semicolon_decimal_comma_newest_first.csv", "MN1", "2022-11-01T00:00:00", 1.0423),
        ("dukascopy_d1_localtime.csv", "D1", "2004-06-06T00:00:00", 1.22847),
    ],
)
def test_unusual_real_forms(shared_data, name, timeframe, last, last_close):
    facts = inspect(shared_data / "forms" / name)
    assert (facts["timeframe"], facts["last"], facts["last_close"]) == (timeframe, last, last_close)


def test_real_histories_load_whole(shared_data):
    lengths = [len(read_bars(path)) for path in sorted((shared_data / "bars").iterdir())]
    assert lengths == [20_684, 115_200, 48_000, 738_492, 24_758, 19_646]


def test_gaps_are_neither_weekends_nor_daily_breaks(tmp_path):
    bars = generate_market("noise", start="2024-01-01", end="2024-02-01")[0]
    kept = (bars.time % 86_400 != 0) & ~np.isin(np.arange(len(bars)), [30, 31, 32, 60])
    write_bars(bars[kept], tmp_path / "gold.csv")
    facts = inspect(tmp_path / "gold.csv")
    assert facts["gaps"] == 2
    assert facts["longest_gaps"][0] == {"from": "2024-01-02T06:00:00", "to": "2024-01-02T09:00:00"}


def test_the_command_prints_a_table_or_json(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "EURUSD_H1.csv").write_text(CLEAN + FIFTH + "\n")
    command = ["data", "inspect", "EURUSD_H1.csv", "--zone", "UTC"]
    facts = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)
    assert (facts["bars"], facts["duplicates"], facts["last_close"]) == (72, 1, BARS.close[-1])
    assert (facts["first"], facts["traded"]["first"]) == ("2024-01-11T00:00:00", "2024-01-11T02:00:00")
    result = CliRunner().invoke(app, [*command, "--timeframe", "h4"])
    assert "19 H4" in result.stdout  # Two hours later, Friday's last bars fall on Saturday.
    assert "row 74" in result.stderr

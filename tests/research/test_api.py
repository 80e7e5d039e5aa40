import pandas as pd
import pytest

from tests.research.small import SMALL, write_inputs
from trader import api


@pytest.fixture
def file(tmp_path):
    write_inputs(tmp_path)
    return tmp_path / "EURUSD_H1.csv"


def test_a_data_frame_and_a_saved_model_replay_as_the_file_and_the_model_do(file):
    model = api.train(file, end="2024-02-20", out=file.with_name("m.safetensors"), **SMALL)
    from_file = api.replay(str(file), model, start="2024-02-20")
    from_frame = api.replay(api.read_bars(file), file.with_name("m.safetensors"), start=pd.Timestamp("2024-02-20"))

    pd.testing.assert_frame_equal(from_frame.trades, from_file.trades)
    assert from_file.summary["in_sample"] is False
    assert from_file.trades["open_time"].min() >= pd.Timestamp("2024-02-20")
    assert from_file.trades["profit"].sum() == pytest.approx(from_file.summary["net_profit"])
    assert from_file.equity.loc["2024-03", "equity"].iloc[-1] == from_file.summary["final_balance"]


def test_an_evaluation_comes_as_tables_and_writes_its_report(file, jobs_run):
    result = api.evaluate(file, config=file.with_name("config.toml"), evaluate={"seeds": 1}, out=file.parent / "out")
    assert result.verdict == "inconclusive"
    assert result.results.loc["learning", "sharpe"] == result.summary["sharpe"]
    assert len(result.folds) == 2
    assert result.curves["frozen"].iloc[-1] == pytest.approx(10_000 * (1 + result.folds["frozen_total_return"]).prod())
    assert list((file.parent / "out").glob("*.html"))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [({"sead": 1}, "Did you mean `seed`"), ({"end": "01/02/2024"}, "not a date"), ({"symbol": None}, "which symbol")],
)
def test_bad_input_names_the_remedy(file, keywords, message):
    with pytest.raises(api.InputError, match=message):
        api.train(api.read_bars(file), **{"symbol": "EURUSD"} | keywords)

import json
import stat

import pytest
from typer.testing import CliRunner

from tests.research.small import SMALL, market, with_other_future, write_inputs
from trader.cli.main import app
from trader.config import Config, read_config
from trader.errors import InputError
from trader.research import search as searching
from trader.research.search_space import USUAL_SPACES, distributions


def searched(whole, folder, **changes):
    settings = {"trials": 4, "folds": 1, "final_share": 0.15} | changes
    config = Config(**SMALL, search=settings).changed(evaluate={"seeds": 1, "attempts": 3, "first_share": 0.85})
    return searching.search(config, config.search, config.evaluate, [whole], folder)


def test_changing_the_final_stretch_changes_no_trial(jobs_run, tmp_path, monkeypatch):
    monkeypatch.setattr(searching, "BATCH_TRIALS", 3)  # So that the last trial is chosen from the others' results.
    whole = market()
    first = searched(whole, tmp_path / "first")
    final_time = jobs_run[-1].fold.test_time
    assert all(job.markets[0].bars.time[-1] < final_time for job in jobs_run[:-1])

    second = searched(with_other_future(whole, final_time), tmp_path / "second")
    assert second.trials == first.trials
    assert len({trial.sharpe for trial in first.trials}) > 1
    assert first.best.sharpe == max(trial.sharpe for trial in first.trials)
    assert second.evaluation.sharpe != first.evaluation.sharpe
    assert first.evaluation.attempts == 2 + 4

    jobs_run.clear()
    assert searched(whole, tmp_path / "first", trials=5).trials[:4] == first.trials
    assert len(jobs_run) <= 2  # The new trial, and the final stretch if it wins.


def test_the_command_writes_a_whole_config_that_train_accepts(jobs_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sections = {
        "search": {"folds": 1, "final_share": 0.15, "space": {"ddpg.max_hold_bars": [3, 5]}},
        "evaluate": {"seeds": 1, "first_share": 0.85},
        "risk": {"drawdown": 0.07, "flat_from_friday": "21:00"},
        "alerts": {"urls": ["json://user:secret@127.0.0.1:1"]},
    }
    write_inputs(tmp_path, **sections)

    def trader(*words):
        return CliRunner().invoke(app, words, catch_exceptions=False)

    found = json.loads(trader("search", "EURUSD_H1.csv", "--trials", "2", "--out", "s", "--json").stdout)
    best, given = read_config(tmp_path / found["config"]), read_config(tmp_path / "config.toml")
    assert best.ddpg.max_hold_bars == found["best"]["values"].get("ddpg.max_hold_bars", given.ddpg.max_hold_bars)
    assert (best.risk, best.alerts, best.evaluate.attempts) == (given.risk, given.alerts, 3)
    assert stat.S_IMODE((tmp_path / found["config"]).stat().st_mode) == 0o600
    assert all(b"secret" not in path.read_bytes() for path in (tmp_path / "s").glob("*.json"))
    assert "Verdict: inconclusive" in trader("search", "EURUSD_H1.csv", "--trials", "2", "--out", "s").stdout
    assert trader("train", "EURUSD_H1.csv", "--config", found["config"], "--out", "m.safetensors").exit_code == 0


@pytest.mark.parametrize("preset", USUAL_SPACES)
def test_each_presets_usual_space_is_valid(preset):
    assert distributions(Config(preset=preset), {}).keys() == USUAL_SPACES[preset].keys()


@pytest.mark.parametrize(
    "space", [{"costs.multiplier": [0.1]}, {"ddpg.nothing": [1]}, {"ddpg.max_hold_bars": {"low": 0, "high": 9}}]
)
def test_a_bad_space_is_refused_before_any_work(jobs_run, tmp_path, space):
    with pytest.raises(InputError, match=r"\[search\] space"):
        searched(market(), tmp_path, space=space)
    assert not jobs_run

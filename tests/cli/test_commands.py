"""The research commands, as a user calls them."""

import pandas as pd
import pytest

from tests.research.small import write_inputs
from tests.support import run_trader, trader_json
from trader.cli.main import app


def test_the_demo_trains_trades_and_says_that_its_market_is_generated(tmp_path):
    summary = trader_json("demo", "--out", "demo", cwd=tmp_path)
    assert (summary["generated"], summary["in_sample"], summary["mode"]) == (True, False, "paper")
    assert summary["trades"] > 200
    assert summary["net_profit"] > 0
    assert "not empty" in run_trader("demo", "--out", "demo", cwd=tmp_path, code=2).stderr


def test_train_suggests_a_replay_that_is_out_of_sample_and_leaves_the_model_alone(small_market, tmp_path):
    (tmp_path / "config.toml").write_text("[ddpg]\nupdates = 200")
    said = run_trader("train", small_market.file, "--to", "2023-08", cwd=tmp_path).stdout
    assert "On probation" in said
    model = tmp_path / "EURUSD_H1.safetensors"
    before = model.read_bytes()

    summary = trader_json(*said.partition("Next: trader ")[2].split(), "--learn", cwd=tmp_path)
    trades = pd.read_csv(tmp_path / "runs" / "EURUSD_H1-replay" / "trades.csv")
    assert (summary["in_sample"], summary["trades"]) == (False, len(trades))
    assert summary["net_profit"] == pytest.approx(trades["profit"].sum())
    assert model.read_bytes() == before
    assert trader_json("replay", small_market.file, "--model", model, "--to", "2022-07", cwd=tmp_path)["in_sample"]


def test_a_replay_and_an_evaluation_do_not_replace_each_others_reports(small_market, tmp_path):
    write_inputs(tmp_path, evaluate={"folds": 1, "seeds": 1, "first_share": 0.85})
    replay, evaluate = ("replay", "EURUSD_H1.csv", "--model", small_market.model), ("evaluate", "EURUSD_H1.csv")
    for first, second in ((replay, evaluate), (evaluate, replay)):
        run_trader(*first, "--out", first[0], cwd=tmp_path)
        report = (tmp_path / first[0] / "report.html").read_bytes()
        assert "Choose another --out" in run_trader(*second, "--out", first[0], cwd=tmp_path, code=2).stderr
        assert (tmp_path / first[0] / "report.html").read_bytes() == report


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--symbol", "USDJPY"], "was trained on EURUSD H1"),
        (["--from", "2030-01-01"], "no bars from 2030"),
        (["--from", "last week"], "is not a date"),
    ],
)
def test_a_mistake_is_named(small_market, tmp_path, arguments, words):
    replay = "replay", small_market.file, "--model", small_market.model
    assert words in run_trader(*replay, *arguments, cwd=tmp_path, code=2).stderr


def test_every_command_has_an_example():
    from typer.main import get_command

    def commands(group):
        for command in group.commands.values():
            yield from commands(command) if hasattr(command, "commands") else [command]

    assert [each.name for each in commands(get_command(app)) if "trader" not in (each.epilog or "")] == []


def test_help_sorts_commands_and_options_into_sections(tmp_path):
    said = run_trader("--help", cwd=tmp_path).stdout
    assert said.index("Research:") < said.index("  replay ") < said.index("Daemon:") < said.index("  status ")
    said = run_trader("data", "inspect", "-h", cwd=tmp_path).stdout
    assert said.index("Arguments:") < said.index("Reading the file:") < said.index("--zone") < said.index("Example:")


@pytest.mark.parametrize(
    ("arguments", "folder"),
    [
        ([], "named"),
        (["--json"], "named"),
        (["--state-dir", "given"], "given"),
        (["--json", "--state-dir=given"], "given"),
    ],
)
def test_status_looks_in_the_same_folder_however_it_is_asked(tmp_path, arguments, folder):
    said = run_trader("status", *arguments, cwd=tmp_path, code=2, env={"TRADER_STATE_DIR": "named"}).stderr
    assert said.startswith(f"Error: {folder} holds no journal")

"""The real daemon, as a process, playing a file."""

import json
import random
import signal
import time
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest

from tests.support import run_trader, start_trader, trader_json, wait_for
from trader.agents.model_file import Model
from trader.errors import InputError
from trader.service.model_store import ModelStore
from trader.trading.journal import read_journal, read_meta
from trader.trading.results import load_results


def feed(market, *more):
    return "run", "--feed", market.file, "--model", market.model, "--from", market.start, *more


def query(folder, sql):
    try:
        with read_journal(folder / "state") as connection:
            return connection.execute(sql).fetchone()[0]
    except InputError:
        return 0


def bars_done(folder):
    return query(folder, "SELECT count(*) FROM decisions")


@contextmanager
def running(folder, *arguments):
    before, daemon = bars_done(folder), start_trader(*arguments, cwd=folder)
    try:
        wait_for(lambda: daemon.poll() is not None or bars_done(folder) > before)
        assert daemon.poll() is None, (folder / "trader.log").read_text()
        yield daemon
    finally:
        daemon.kill()
        daemon.wait()


@pytest.mark.parametrize("learn", [False, True])
def test_killed_at_random_it_ends_with_the_trades_of_a_replay(small_market, tmp_path, learn):
    arguments, rng = feed(small_market, *([] if learn else ["--no-learn"])), random.Random(learn)
    for _ in range(4):
        with running(tmp_path, *arguments, "--bar-seconds", 0.001):
            enough = bars_done(tmp_path) + rng.randrange(50, 250)
            wait_for(lambda enough=enough: bars_done(tmp_path) >= enough)
            time.sleep(rng.random() / 100)
    summary = trader_json(*arguments, cwd=tmp_path)
    replay = "replay", small_market.file, "--model", small_market.model, "--from", small_market.start, "--out", "out"
    replayed = trader_json(*replay, *(["--learn"] if learn else []), cwd=tmp_path)

    assert summary["trades"] >= 200
    assert summary | {"mode": "replay", "report": "out/report.html"} == replayed
    pd.testing.assert_frame_equal(load_results(tmp_path / "state").trades, load_results(tmp_path / "out").trades)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_stopping_moves_the_saved_targets_by_tau(small_market, tmp_path, stop):
    # With no updates, the only change to the weights is the one made at shutdown.
    (tmp_path / "config.toml").write_text("[ddpg]\ntau = 0.25\nupdates_per_bar = 0")
    seed = Model.load(small_market.model)
    weights = [name for name in seed.tensors if name.startswith("target.") and name.endswith("weights")]
    for name in weights:
        seed.tensors[name] = seed.tensors[name] * np.float32(0.9)
    seed.save(tmp_path / "seed.safetensors")
    arguments = "run", "--feed", small_market.file, "--model", "seed.safetensors", "--from", small_market.start
    with running(tmp_path, *arguments, "--bar-seconds", 1) as daemon:
        daemon.send_signal(stop)
        assert daemon.wait() == 0

    saved = Model.load(ModelStore(tmp_path / "state", "EURUSD").current).tensors
    assert len(weights) > 4
    for name in weights:
        target, online = seed.tensors[name], seed.tensors[name.replace("target.", "online.")]
        np.testing.assert_allclose(saved[name], 0.75 * target + 0.25 * online, rtol=1e-5, atol=1e-7)
    lines = [json.loads(line) for line in (tmp_path / "trader.log").read_text().splitlines()]
    assert {"started", "standing", "stopped"} <= {line["event"] for line in lines}


def test_the_operator_can_watch_and_steer_it(small_market, tmp_path):
    arguments = feed(small_market, "--bar-seconds", 0.1)
    with running(tmp_path, *arguments):
        assert "already running" in run_trader(*arguments, cwd=tmp_path, code=2).stderr
        wait_for(lambda: query(tmp_path, "SELECT count(*) FROM orders WHERE state = 'open'"))
        assert "Flat" in run_trader("flatten", cwd=tmp_path).stdout
        status = trader_json("status", cwd=tmp_path)
        assert (status["alive"], status["paused"], status["positions"]) == (True, True, [])
        assert 0 < status["allowances"]["daily_loss"] < status["allowances"]["drawdown"]
    orders = query(tmp_path, "SELECT count(*) FROM orders")
    with running(tmp_path, *arguments):
        assert "PAUSED" in run_trader("status", cwd=tmp_path).stdout
        assert query(tmp_path, "SELECT count(*) FROM orders") == orders
        run_trader("resume", cwd=tmp_path)
        wait_for(lambda: query(tmp_path, "SELECT count(*) FROM orders") > orders)


def test_it_keeps_what_it_learned_until_told_to_go_back(small_market, tmp_path):
    store, seed = ModelStore(tmp_path / "state", "EURUSD"), Model.load(small_market.model)
    run_trader(*feed(small_market, "--to", "2023-06-08"), cwd=tmp_path)
    learned = Model.load(store.current)
    assert learned.info.trained_to > seed.info.trained_to
    assert "model_kept" in run_trader(*feed(small_market, "--to", "2023-06-12", "--no-learn"), cwd=tmp_path).stderr
    assert Model.load(store.current).info.trained_to == learned.info.trained_to

    store.current.write_bytes(damaged := store.current.read_bytes()[:-9])
    assert "current.safetensors is damaged" in run_trader(*feed(small_market), cwd=tmp_path, code=2).stderr
    assert store.current.read_bytes() == damaged
    assert trader_json("models", cwd=tmp_path)["models"][-1]["preset"] == "damaged"
    run_trader("rollback", 0, cwd=tmp_path)
    run_trader(*feed(small_market, "--to", "2023-06-14", "--no-learn"), cwd=tmp_path)
    restored = Model.load(store.current).tensors
    assert all(np.array_equal(restored[name], seed.tensors[name]) for name in seed.tensors if "weights" in name)


def test_with_no_model_it_trains_on_history_and_then_owns_the_folder(small_market, tmp_path):
    (tmp_path / "config.toml").write_text("[ddpg]\nupdates = 100")
    summary = trader_json("run", "--feed", small_market.file, "--from", "2023-08-21", cwd=tmp_path)
    assert (summary["bars"], summary["in_sample"]) == (9 * 24, False)
    with read_journal(tmp_path / "state") as connection:
        assert read_meta(connection, "status")["phase"] == "stopped"
    assert "belongs to a paper run" in run_trader("run", "--mode", "live", cwd=tmp_path, code=2).stderr
    replay = "replay", small_market.file, "--model", small_market.model, "--out", "state"
    assert "daemon's journal" in run_trader(*replay, cwd=tmp_path, code=2).stderr


def test_the_history_of_models_is_bounded(small_market, tmp_path):
    store, model = ModelStore(tmp_path, "../EURUSD"), Model.load(small_market.model)
    store.seed(model)
    for _ in range(5):
        store.save(model, kept=3, archive=True)
    store.save(model, kept=3)
    assert list(store.history()) == [3, 4, 5]
    assert [each.symbol for each in ModelStore.all_in(tmp_path)] == ["../EURUSD"]


def test_each_rollback_goes_further_back_and_never_to_the_model_that_it_replaced(small_market, tmp_path):
    store, model = ModelStore(tmp_path, "EURUSD"), Model.load(small_market.model)
    versions = [Model(model.info.model_copy(update={"seed": seed}), model.tensors) for seed in range(4)]
    store.seed(versions[0])
    for version in versions[1:]:
        store.save(version, kept=9, archive=True)
    seeds = []
    for _ in range(4):
        store.save(restored := store.roll_back(None), kept=9, archive=True)
        seeds.append(restored.info.seed)
    assert seeds == [2, 1, 0, 0]

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.research.small import SMALL, market, with_other_future
from tests.support import EURUSD, ScriptedAgent, coin_tosser, replayed
from trader.agents.protocol import Proposal
from trader.config import Config
from trader.errors import InputError
from trader.market.symbols import built_in_spec
from trader.research import fold_job
from trader.research.evaluation import LABELS, load_curves, load_evaluation
from trader.research.fold_job import fold_jobs
from trader.research.folds import walk_forward_folds
from trader.research.walk_forward import evaluate
from trader.rules.values import Side


def evaluated(markets, folder=None, **changes):
    config = Config(**SMALL).changed(**changes)
    return evaluate(config, config.evaluate, markets, folder)


@pytest.fixture
def use_agent(monkeypatch, jobs_run):
    """Puts a scripted agent in place of a trained one, so that the right figures are known."""

    def use(make_agent):
        monkeypatch.setattr(fold_job, "train", lambda *_, **__: None)
        monkeypatch.setattr(fold_job, "load_agent", lambda model, config, terms: make_agent(config.seed))

    return use


@given(st.integers(1500, 4000), st.integers(1, 5), st.integers(2, 200), st.floats(0.3, 0.5))
def test_folds_follow_one_another_and_train_only_on_bars_before_the_gap(count, folds, hold_bars, share):
    config = Config(ddpg={"max_hold_bars": hold_bars}, evaluate={"folds": folds, "first_share": share})
    bars = (whole := market(count)).bars
    laid = walk_forward_folds(config, config.evaluate, [whole], 0)
    tested = np.concatenate([bars.between(fold.test_time, fold.end_time).time for fold in laid])
    assert len(laid) == folds
    assert np.array_equal(tested, bars.time[-len(tested) :])
    for fold in laid:
        left_out = bars.between(fold.training_bars(bars).time[-1] + 1, fold.test_time)
        assert len(left_out) == hold_bars


def test_figures_are_those_of_a_replay_of_the_same_days(use_agent):
    use_agent(coin_tosser)
    whole, costs = market(2400), {"commission_per_lot": 7, "slippage_points": 2}
    result, curves = evaluated([whole], evaluate={"folds": 1, "seeds": 1}, costs=costs)
    tested = whole.bars[-600:]
    direct, doubled = (replayed(tested, coin_tosser(0), costs=costs | {"multiplier": m}).summary for m in (1, 2))

    assert (result.days, result.results["frozen"].trades) == (25, direct["trades"])
    assert curves["frozen"].iloc[-1] == pytest.approx(direct["final_balance"], abs=3)
    extra_costs = curves["learning"].iloc[-1] - curves["doubled_costs"].iloc[-1]
    assert extra_costs == pytest.approx(direct["net_profit"] - doubled["net_profit"], rel=0.25)
    assert curves["buy_and_hold"].iloc[-1] == pytest.approx(10_000 * tested.close[-1] / whole.bars.close[-601])
    assert (curves["flat"] == 10_000).all()
    assert result.verdict == "inconclusive"
    assert "25 days" in result.reason


def seer(bars, lots=0.05, sign=1):
    """Knows the next bar."""

    def script(bar_time, situation):
        coming = bars.count_before(bar_time) + 1
        rises = coming + 1 < len(bars) and bars.open[coming + 1] > bars.open[coming]
        return [Proposal(Side(sign if rises else -sign), lots, 0.004, 0.004, 1)]

    return ScriptedAgent(script)


def test_foresight_is_an_edge_that_random_entries_do_not_share(use_agent):
    whole = market(3000)
    use_agent(lambda seed: seer(whole.bars))
    result, curves = evaluated([whole], evaluate={"seeds": 1, "first_share": 0.45})
    assert (result.verdict, result.random_beaten) == ("edge", 1.0)
    assert result.sharpe_interval[0] < result.sharpe < result.sharpe_interval[1]
    assert curves["random_low"].iloc[-1] < curves["random"].iloc[-1] < curves["random_high"].iloc[-1]
    assert result.results["random"].total_return < 0
    assert [breach.chance for breach in result.breaches] == [0, 0]


def test_a_halt_ends_a_fold_and_the_next_starts_afresh(use_agent):
    whole = market(3000)
    use_agent(lambda seed: seer(whole.bars, lots=5, sign=-1))
    risk = {"per_trade": 0.05, "open_total": 0.1, "daily_loss": 0.5, "drawdown": 0.05}
    settings = {"seeds": 1, "first_share": 0.45}
    result, _ = evaluated([whole], evaluate=settings, risk=risk, account={"balance": 1e6})
    assert result.verdict == "no edge"
    assert [fold.halts for fold in result.folds] == [1, 1]
    assert [fold.learning.total_return for fold in result.folds] == pytest.approx([-0.05, -0.05], abs=0.002)
    assert {breach.setting: breach.chance for breach in result.breaches} == {"daily_loss": 0, "drawdown": 1}


def test_an_account_too_small_to_trade_is_inconclusive_and_says_why(use_agent):
    use_agent(coin_tosser)
    result, _ = evaluated([market(3000)], evaluate={"seeds": 1, "first_share": 0.45}, account={"balance": 100})
    assert (result.verdict, result.sharpe) == ("inconclusive", None)
    assert "trade_risk" in result.notes[0]


def test_seeds_are_averaged_so_copies_of_one_are_no_further_evidence(use_agent):
    use_agent(lambda seed: coin_tosser(0, chance=0.1))
    one, three = (evaluated([market(3000)], evaluate={"seeds": n, "first_share": 0.5})[0] for n in (1, 3))
    assert three.sharpe_interval == pytest.approx(one.sharpe_interval)
    assert three.deflated_sharpe == pytest.approx(one.deflated_sharpe)


def test_symbols_share_an_account_over_the_days_that_both_cover(use_agent):
    use_agent(lambda seed: coin_tosser(seed, chance=0.2))
    alone, _ = evaluated([market()])
    pooled, _ = evaluated([market(), market(1500, 1, built_in_spec("GBPUSD"))])
    assert (pooled.symbols, pooled.last) == (["EURUSD", "GBPUSD"], alone.last)
    assert pooled.results["frozen"].trades == pytest.approx(2 * alone.results["frozen"].trades, abs=1)


def test_only_jobs_that_are_missing_damaged_or_changed_are_run_again(jobs_run, tmp_path):
    whole = market()
    first, curves = evaluated([whole], tmp_path)
    assert load_evaluation(tmp_path) == first
    assert set(LABELS) < set(load_curves(tmp_path))
    assert first.results["learning"].trades > 0

    (tmp_path / "jobs" / f"{jobs_run[0].key}.safetensors").write_bytes(b"cut short")
    assert evaluated([whole], tmp_path, evaluate={"workers": 7})[0] == first
    assert len(jobs_run) == 4 + 1

    _, changed = evaluated([with_other_future(whole, jobs_run[0].fold.test_time)], tmp_path)
    assert len(jobs_run) == 5 + 2
    assert changed["learning"][: first.folds[0].last].equals(curves["learning"][: first.folds[0].last])
    assert not changed["learning"].equals(curves["learning"])


def test_a_jobs_key_follows_what_changes_its_outcome_and_it_carries_no_secret():
    def job(spec=EURUSD, **changes):
        config, markets = Config(**SMALL).changed(**changes), [market(spec=spec)]
        return fold_jobs(config, markets, walk_forward_folds(config, config.evaluate, markets, 0), 1, ("frozen",))[0]

    changes = [{}, {"seed": 1}, {"preset": "wide"}, {"costs": {"multiplier": 2}}, {"risk": {"drawdown": 0.2}}]
    keys = [job(**change).key for change in changes] + [job(EURUSD.model_copy(update={"swap_long": 1.0})).key]
    assert len(set(keys)) == len(keys)
    private = job(terminal={"login": 987654321}, daemon={"poll_seconds": 2})
    assert private.key == keys[0]
    assert "987654321" not in repr(private.config)


@pytest.mark.parametrize(
    "preset", ["cem", pytest.param("article", marks=pytest.mark.slow), pytest.param("wide", marks=pytest.mark.slow)]
)
def test_other_presets_are_evaluated(jobs_run, preset):
    small = {"article": {"passes": 1}, "cem": {"iterations": 5}, "evaluate": {"folds": 1, "seeds": 1}}
    result, _ = evaluated([market()], preset=preset, **small)
    assert (result.preset, result.gap_bars) == (preset, {"cem": 4, "article": 120}.get(preset, result.gap_bars))
    if preset == "article":  # As published, it mostly learns not to trade.
        assert (result.verdict, len(jobs_run)) == ("inconclusive", 1)
    else:
        assert result.results["frozen"].trades > 0


@pytest.mark.parametrize(
    ("markets", "message"), [([market(300)], "longer history"), ([market(), market()], "same symbol")]
)
def test_unusable_markets_are_refused(markets, message):
    with pytest.raises(InputError, match=message):
        evaluated(markets)

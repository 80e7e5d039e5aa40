"""No output gets past a limit; each limit trips, and clears as it should."""

from copy import replace
from pathlib import Path

import numpy as np
import pytest

from tests.support import EURUSD, ScriptedAgent, at, bars_from, random_bars, replayed
from tests.trading.rig import Rig, buyer
from trader.agents.protocol import Proposal
from trader.broker.protocol import Order
from trader.market.bars import Timeframe
from trader.rules.reasons import Reason
from trader.rules.values import Side

FLAT = [1.1] * 60
HOSTILE = [float("nan"), float("inf"), -float("inf"), -1.0, 0.0, 1e-300, 1e300, 1e9, np.float32("nan")]


@pytest.mark.parametrize("mode", ["hedging", "netting"])
@pytest.mark.parametrize("seed", range(4))
def test_a_hostile_actor_gets_no_order_past_a_limit(seed, mode):
    rng, sent = np.random.default_rng(seed), []

    def either(sane):
        return HOSTILE[rng.integers(len(HOSTILE))] if rng.random() < 0.15 else sane

    def script(*_):
        distances = [either(10 ** rng.uniform(-4.5, -1.7)) for _ in range(2)]
        side = Side.BUY if rng.random() < 0.8 else Side.SELL
        return [Proposal(side, either(1e6), *distances, either(int(rng.integers(0, 60))))]

    rig = Rig(random_bars(900, seed), ScriptedAgent(script), account={"mode": mode})
    broker, really_open, day_start, peak = rig.broker, rig.broker.open, {}, 10_000.0

    def checked_open(order):
        equity, quote = broker.account().equity, broker.quote("EURUSD")
        loss = order.side * (order.price - order.stop_loss) * order.lots * 100_000
        held = sum(
            position.side
            * (quote.bid + (position.side < 0) * quote.spread - position.stop_loss)
            * position.lots
            * 100_000
            for position in broker.positions()
        )
        left = min(0.02 * equity, equity - 0.97 * day_start[quote.time // 86400], equity - 0.9 * peak)
        assert 0 < loss <= 0.0025 * equity + 1e-4
        assert held + loss <= left + 0.1  # The day's start is rebuilt from amounts rounded to cents.
        assert mode == "hedging" or not broker.positions()
        reply = really_open(order)
        assert reply.status == "done"
        assert broker.account().margin <= 0.3 * equity + 0.01
        sent.append(order)
        return reply

    broker.open = checked_open
    really_move = broker.move

    def noting_move(symbol, time, *price):
        day_start.setdefault(time // 86400, broker.account().equity)
        really_move(symbol, time, *price)

    broker.move, day_start[rig.playback.now() // 86400] = noting_move, 10_000.0
    for _ in range(890):
        if rig.step() == "drawdown":
            rig.engine.guard.resume(peak := broker.account().equity)
        peak = max(peak, rig.column("SELECT equity FROM equity ORDER BY time DESC LIMIT 1")[0])
    assert len(sent) > 40
    assert "invalid_action" in rig.column("SELECT reason FROM decisions")


def test_an_order_shrinks_to_its_risk_and_is_skipped_below_the_minimum_lot():
    rig = Rig(bars_from(FLAT), buyer(stop=0.005))
    assert rig.step() == "ordered"
    assert rig.broker.positions()[0].lots == 0.05
    rig.agent.script = buyer(stop=0.03).script
    assert rig.step() == "trade_risk"


def test_open_risk_fills_up_and_frees_when_positions_close():
    rig = Rig(bars_from(FLAT), buyer(hold_bars=12))
    assert rig.step(11) == "open_risk"
    assert sum(position.lots for position in rig.broker.positions()) == pytest.approx(0.41)  # 200 USD over 480 a lot
    assert rig.step(2) == "ordered"


def test_margin_is_capped_and_frees():
    rig = Rig(bars_from(FLAT), buyer(hold_bars=4), account={"leverage": 3})
    assert rig.step(3) == "margin"
    assert 2900 < rig.broker.account().margin <= 3000
    assert rig.step(2) == "ordered"


def test_daily_loss_closes_ours_survives_a_restart_and_clears_next_day():
    rig = Rig(bars_from([1.1] * 10 + [1.09] * 50), buyer())
    assert rig.step(10) == "daily_loss"
    rig.restart()
    rig.engine.guard.resume(rig.broker.account().equity)
    assert rig.step() == "daily_loss"
    assert not rig.broker.positions()
    assert rig.step(12) == "ordered"
    assert rig.playback.now() == at("2024-01-03 01:00")


def test_drawdown_waits_for_resume_across_days_and_restarts():
    rig = Rig(bars_from([1.1] * 10 + [1.07] * 50), buyer())
    assert rig.step(10) == "drawdown"
    rig.restart()
    assert rig.step(30) == "drawdown"
    rig.engine.guard.resume(rig.broker.account().equity)
    assert rig.step() == "ordered"


def test_a_spent_allowance_halts_rather_than_idling():
    rig = Rig(bars_from([1.1, 1.1, (1.1, 1.1, 1.09, 1.1), *FLAT]), buyer(), risk={"drawdown": 0.0053})
    assert rig.step(3) == "drawdown"
    assert rig.broker.balance == 9951


def test_total_loss_is_from_the_initial_balance_and_resume_does_not_clear_it():
    rig = Rig(bars_from(FLAT), buyer(), risk={"total_loss": 0.05, "initial_balance": 10_600})
    assert rig.step() == "total_loss"
    rig.engine.guard.resume(10_000)
    assert rig.step() == "total_loss"


def test_others_losses_count_at_the_bars_worst_price_but_their_positions_stay():
    rig = Rig(bars_from([1.1, 1.1, (1.1, 1.1, 1.0965, 1.1), *FLAT]), buyer())
    rig.broker.open(Order("theirs", "EURUSD", Side.BUY, 1.0, 0, 0, 0, magic=0))
    assert rig.step(3) == "daily_loss"
    assert [position.magic for position in rig.broker.positions()] == [0]


def test_transfers_are_not_profit_or_loss():
    rig = Rig(bars_from(FLAT), buyer(), risk={"total_loss": 0.05})
    rig.broker.transfer(rig.playback.now(), -4000)
    assert rig.step() == "ordered"
    assert rig.engine.guard.allowances(6000) == pytest.approx({"daily_loss": 180, "drawdown": 600, "total_loss": 500})


def test_a_withdrawal_leaves_the_drawdown_the_same_share():
    rig = Rig(bars_from(FLAT), buyer(0.0))
    rig.engine.guard.state.peak_equity = 10_600
    rig.broker.transfer(rig.playback.now(), -5000)
    rig.step()
    assert (rig.engine.guard.halt_reason(), rig.engine.guard.state.peak_equity) == (None, 5300)


def test_the_brokers_credit_does_not_widen_the_daily_limit():
    def with_credit(broker):
        account = broker.account
        broker.account = lambda: replace(account(), equity=13_000, lowest_equity=13_000, credit=3000)
        return broker

    rig = Rig(bars_from(FLAT), buyer(0.0), wrap=with_credit)
    assert rig.engine.guard.allowances(13_000)["daily_loss"] == pytest.approx(390)


def test_the_days_start_is_rebuilt_after_downtime():
    # Overnight, a long gains 192 by midnight; then it loses 350 before the daemon is back.
    rig = Rig(bars_from([1.1, 1.1, (1.1, 1.102, 1.1, 1.102), 1.101, *[1.0985] * 9], "2024-01-02 21:00"), buyer(0.0))
    rig.broker.open(Order("theirs", "EURUSD", Side.BUY, 1.0, 0, 0, 0, magic=0))
    rig.step()
    rig.skip(4)
    rig.broker.close(rig.broker.positions()[0], lots=0.4)
    rig.restart()
    assert rig.engine.guard.state.day_start_equity == pytest.approx(10_192)
    assert rig.engine.guard.halt_reason() == "daily_loss"


def test_a_wide_spread_blocks_entries_until_it_narrows():
    bars = bars_from(FLAT)
    bars.spread_points[5] = 31
    rig = Rig(bars, buyer(0.01))
    assert [rig.step(5), rig.step(), rig.step()] == ["ordered", "wide_spread", "ordered"]


def test_netting_holds_one_position_and_yields_to_a_foreign_one():
    rig = Rig(bars_from(FLAT), buyer(hold_bars=2), account={"mode": "netting"})
    assert [rig.step(), rig.step(), rig.step()] == ["ordered", "position_open", "ordered"]
    rig.broker.open(Order("theirs", "EURUSD", Side.BUY, 0.1, 0, 0, 0, magic=0))
    assert rig.step(5) == "foreign_position"
    assert [(position.lots, position.stop_loss) for position in rig.broker.positions()] == [(0.15, 0)]


def test_the_brokers_volume_limit_is_kept():
    rig = Rig(bars_from(FLAT), buyer(), EURUSD.model_copy(update={"direction_limit_lots": 0.07}))
    assert rig.step(3) == "volume_limit"
    assert [position.lots for position in rig.broker.positions()] == [0.05, 0.02]


def reasons_by_time(bars, **risk):
    decisions = replayed(bars, buyer(0.01), risk={"open_total": 0.5, "daily_loss": 0.5, **risk}).decisions
    return dict(zip(decisions["bar_time"] + bars.timeframe.seconds, decisions["reason"], strict=True))


def test_rollover_blocks_intraday_bars_only():
    bars = bars_from(FLAT)
    assert reasons_by_time(bars)[at("2024-01-03 00:00")] == "rollover"
    daily = replace(bars, timeframe=Timeframe.D1, time=at("2024-01-01") + 86400 * np.arange(60))
    assert reasons_by_time(daily)[at("2024-01-03 00:00")] == "ordered"


def test_hours_and_news_are_in_the_named_zone():
    # In January the server is an hour ahead of Prague.
    reasons = reasons_by_time(bars_from(FLAT), zone="Europe/Prague", hours=["08:00-17:00"], news=["2024-01-02 14:03"])
    hours = [reasons[at(f"2024-01-02 {hour}:00")] for hour in ("08", "09", "14", "15", "17", "18")]
    assert hours == ["outside_hours", "ordered", "ordered", "news", "ordered", "outside_hours"]


def test_the_day_resets_in_the_named_zone():
    rig = Rig(bars_from([1.1] * 10 + [1.09] * 50), buyer(), risk={"zone": "America/New_York", "day_starts": "20:00"})
    assert [rig.step(24), rig.step()] == ["daily_loss", "ordered"]
    assert rig.playback.now() == at("2024-01-03 03:00")


def test_flat_before_the_weekend():
    rig = Rig(bars_from(FLAT, "2024-01-05 17:00"), buyer(), risk={"flat_from_friday": "21:00"})
    assert [rig.step(3), rig.step()] == ["ordered", "weekend"]
    assert rig.column("SELECT exit_reason FROM trades") == ["weekend"] * 3
    assert rig.step(4) == "ordered"


def test_the_docs_explain_every_reason_code():
    page = (Path(__file__).parents[2] / "docs" / "risk.md").read_text()
    assert [reason for reason in Reason if f"| `{reason}` | {reason.meaning} |" not in page] == []

from collections import Counter

import pytest

from tests.live.faults import BUSY, CALL_SECONDS, KILLS, LOOSE_LIMITS, TERMINAL_FAULTS, FaultRun
from tests.live.rig import Rig
from trader.market.export import write_bars
from trader.market.generated import generate_market

SHORT = pytest.param(1, 4, 200, 50, id="short")
LONG = pytest.param(10, 20, 10_000, 1000, id="long", marks=pytest.mark.slow)


@pytest.mark.parametrize(("rounds", "kills_a_round", "bars", "trades"), [SHORT, LONG])
def test_no_fault_doubles_an_order_or_loses_a_cent(small_market, tmp_path, rounds, kills_a_round, bars, trades):
    market, _ = generate_market("trend", 2, start="2023-01-02", end=f"{2024 + rounds // 2}-01-01")
    write_bars(market, tmp_path / "EURUSD_H1.csv")
    settings = {"risk": LOOSE_LIMITS, "ddpg": BUSY, "account": {"balance": 100_000}}
    settings["costs"] = {"commission_per_lot": 7.0}
    with Rig(tmp_path, ["EURUSD_H1.csv"], small_market.start, "--call-seconds", CALL_SECONDS, **settings) as rig:
        run = FaultRun(rig, small_market.model, seed=1)
        run.run(rounds, kills_a_round, bars)
        rig.polls(6)
        assert rig.stop(rig.daemon) == 0
        seen = rig.terminal.view("deals", "positions", "fired", "requests", "account")
    deals, kills = seen["deals"], sum(run.done[name] for name in KILLS)
    (trade_count,) = rig.rows("SELECT count(*) FROM trades")[0]
    print(f"{run.bars} bars, {kills} kills, {trade_count} trades, {len(deals)} deals; faults: {dict(run.done)}")

    assert (run.bars >= bars, kills, trade_count > trades) == (True, rounds * kills_a_round, True)
    assert all(seen["fired"][name] >= rounds for name in TERMINAL_FAULTS)
    assert "Traceback" not in rig.log()

    entries = [deal for deal in deals if deal["magic"] and deal["entry"] == 0]
    assert max(Counter(deal["comment"] for deal in entries).values()) == 1
    # By the bar that decided it, which its id names: an order that is held up may fill during a later one.
    assert max(Counter(deal["comment"].split("-")[1] for deal in entries).values()) == 1
    filled = rig.rows("SELECT id, position_id FROM orders WHERE state IN ('open', 'closed')")
    assert dict(filled) == {deal["comment"]: deal["position_id"] for deal in entries}

    (foreign,) = [held for held in seen["positions"] if not held["sl"]]
    assert (foreign["identifier"], foreign["volume"], foreign["tp"]) == (run.foreign, 0.01, 0.0)
    assert all(request.get("position") != foreign["ticket"] for request in seen["requests"])
    still_open = {row[0] for row in rig.rows("SELECT position_id FROM orders WHERE state = 'open'")}
    assert still_open == {held["identifier"] for held in seen["positions"]} - {run.foreign}

    journalled = rig.rows("SELECT ticket, lots, price, profit, commission, swap FROM deals ORDER BY ticket")
    columns = "ticket", "volume", "price", "profit", "commission", "swap"
    assert journalled == sorted(tuple(deal[column] for column in columns) for deal in deals)
    assert round(100_000 + sum(sum(row[3:]) for row in journalled), 2) == seen["account"]["balance"]

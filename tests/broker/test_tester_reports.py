"""Our broker and statistics against five reports of MetaTrader's Strategy Tester."""

from collections import Counter
from copy import replace

import numpy as np
import pytest

from tests.broker.tester_reports import REPORTS, read_report
from trader.broker.protocol import Cause, DealKind, Order, Status
from trader.broker.simulated import SimulatedBroker
from trader.market.bar_file import read_bars
from trader.market.bars import DAY_SECONDS
from trader.market.symbols import built_in_spec
from trader.rules.terms import AccountSettings, CostSettings, Terms
from trader.rules.values import Side
from trader.trading.statistics import compute_statistics

GOLD_GRID, THREE_PAIRS, COMMISSIONS, YEN, BRACKETS = REPORTS
# The reports print no rates. These are in points a night, long and short, as their largest swaps imply.
SWAP_POINTS = {"EURUSD_i": (-7.51, 1.26), "EURUSD": (-9.03, 2.57)}


def report_of(shared_data, name):
    return read_report(shared_data / "reports" / name)


def broker_for(symbols, deposit, commission_per_lot=0.0, spread_points=0):
    """With leverage enough for every order of a report, and no stop-out of its own."""
    account = AccountSettings(balance=deposit, leverage=100_000, stop_out_percent=0, rates={"CAD": 0.75})
    costs = CostSettings(spread_points=spread_points, commission_per_lot=commission_per_lot)
    terms = []
    for symbol in symbols:
        long, short = SWAP_POINTS.get(symbol, (0, 0))
        spec = built_in_spec(symbol).model_copy(update={"swap_long": long, "swap_short": short, "max_lots": 1000})
        terms.append(Terms(spec, account, costs))
    return SimulatedBroker(account, terms)


def trade_again(report, commission_per_lot=0.0):
    """Our broker's deal for each of the report's, given only its time, side, lots and price."""
    broker = broker_for(sorted({deal.symbol for deal in report.deals}), 1e7, commission_per_lot)
    for deal in report.deals:
        if last := broker.quote(deal.symbol):
            for day in range(last.time // DAY_SECONDS + 1, deal.time // DAY_SECONDS + 1):
                broker.on_quote(deal.symbol, day * DAY_SECONDS, last.bid, 0)
        broker.on_quote(deal.symbol, deal.time, deal.price, 0)
        if deal.kind == DealKind.ENTRY:
            reply = broker.open(Order("", deal.symbol, Side(deal.side), deal.lots, deal.price, 0, 0, 1))
        else:
            # A report does not link an exit to its entry, but only one open position ever fits.
            wanted = (deal.symbol, -deal.side, deal.lots)
            [position] = [each for each in broker.positions() if (each.symbol, each.side, each.lots) == wanted]
            reply = broker.close(position)
        assert reply.status == Status.DONE
    return broker.new_deals()


def assert_figures_match(deals, report):
    ours = compute_statistics(deals, report.deposit)
    assert len(report.figures) == 38
    for name, (printed, tolerance) in report.figures.items():
        # The two workbooks print this one to six places, of which four agree.
        assert ours[name] == pytest.approx(printed, abs=max(tolerance, 1e-4 * (name == "lr_correlation")) + 1e-9), name
    assert ours["final_balance"] == report.balances[-1]


@pytest.mark.parametrize("name", REPORTS)
def test_statistics_of_the_testers_deals_are_the_printed_ones(shared_data, name):
    report = report_of(shared_data, name)
    assert_figures_match(report.deals, report)


@pytest.mark.parametrize("name", REPORTS)
def test_our_books_give_the_testers_profits_and_figures_to_the_cent(shared_data, name):
    report = report_of(shared_data, name)
    booked = []
    for ours, theirs in zip(trade_again(report), report.deals, strict=True):
        if theirs.symbol == "EURCAD_i":  # The report lacks the USDCAD price of that moment.
            ours = replace(ours, profit=theirs.profit)
        assert (ours.kind, ours.side, ours.lots, ours.profit) == (theirs.kind, theirs.side, theirs.lots, theirs.profit)
        booked.append(replace(ours, swap=theirs.swap, commission=theirs.commission))
    assert_figures_match(booked, report)


@pytest.mark.parametrize("name", [THREE_PAIRS, BRACKETS])
def test_swap_is_the_testers(shared_data, name):
    """Nights are rounded one by one, or together over a holiday, and the reports do not list the holidays."""
    report = report_of(shared_data, name)
    pairs = zip(trade_again(report), report.deals, strict=True)
    swaps = [(ours.swap, theirs.swap) for ours, theirs in pairs if theirs.symbol in SWAP_POINTS]
    cents_off = Counter(round(100 * abs(ours - theirs)) for ours, theirs in swaps if ours or theirs)
    print(f"Swaps by cents off: {dict(cents_off)}")
    assert max(cents_off) <= 1
    assert cents_off[0] >= 0.9 * cents_off.total() > 40


def test_commission_for_one_side_is_the_testers(shared_data):
    """This broker takes its 5 a lot at the entry alone; ours takes half of a round trip at each end."""
    report = report_of(shared_data, COMMISSIONS)
    pairs = zip(trade_again(report, commission_per_lot=10), report.deals, strict=True)
    entries = [(ours.commission, theirs.commission) for ours, theirs in pairs if theirs.kind == DealKind.ENTRY]
    assert len(entries) == 346
    assert [ours for ours, _ in entries] == [theirs for _, theirs in entries]


def test_a_cross_pair_converts_at_the_last_price_of_the_dollar_pair(shared_data):
    """That price is days old here, so the profits agree only as far as USDCAD moved meanwhile."""
    report = report_of(shared_data, THREE_PAIRS)
    pairs = zip(trade_again(report), report.deals, strict=True)
    errors = [
        abs(ours.profit / theirs.profit - 1) for ours, theirs in pairs if theirs.symbol == "EURCAD_i" and theirs.profit
    ]
    assert len(errors) == 64
    assert np.median(errors) < 0.01
    assert max(errors) < 0.05


def test_orders_replayed_on_bars_end_as_in_the_tester(shared_data):
    report = report_of(shared_data, BRACKETS)
    bars = read_bars(shared_data / "bars" / "EURUSD_M15_2024-2026.csv.gz")
    outcomes, held = Counter(), []
    for deal in report.deals:
        if deal.kind == DealKind.ENTRY:
            held.append(deal)
            continue
        [entry] = [each for each in held if (each.side, each.lots) == (-deal.side, deal.lots)]
        held.remove(entry)
        theirs = {"sl": Cause.STOP_LOSS, "tp": Cause.TAKE_PROFIT}.get(deal.comment[:2], "neither")
        outcomes[theirs, ending(entry, *report.levels[entry.ticket], bars)] += 1
    same = sum(count for (theirs, ours), count in outcomes.items() if theirs == ours)
    print(f"{same} of {outcomes.total()} end the same way: {dict(outcomes)}")
    assert outcomes.total() == 904
    assert same >= 0.99 * 904


def ending(entry, stop_loss, take_profit, bars):
    broker = broker_for(["EURUSD"], 1e7, spread_points=None)
    broker.on_quote("EURUSD", entry.time, (stop_loss + take_profit) / 2, 0)  # Only the levels decide the ending.
    order = Order("", "EURUSD", Side(entry.side), entry.lots, entry.price, stop_loss, take_profit, 1)
    assert broker.open(order).status == Status.DONE
    # A bar that was a minute old at the entry may have made its high or low before it.
    for bar in range(bars.count_before(entry.time - 59), len(bars)):
        prices = (column.item(bar) for column in (bars.open, bars.high, bars.low, bars.close, bars.spread_points))
        broker.on_bar("EURUSD", bars.time.item(bar) + bars.timeframe.seconds - 1, *prices)
        if not broker.positions():
            return broker.new_deals()[-1].cause
    return None

import numpy as np
import pandas as pd
import pytest
import talib

from trader.market.bar_file import read_bars
from trader.market.generated import generate_market
from trader.market.indicators import atr, cci, macd, rsi


@pytest.fixture(scope="module")
def bars():
    return generate_market("trend", start="2023-01-02")[0]


def every_indicator(bars):
    prices = bars.high, bars.low, bars.close
    return np.array([rsi(bars.close), cci(*prices), atr(*prices), *macd(bars.close)])


def test_rsi_is_the_terminals(shared_data):
    table = pd.read_csv(shared_data / "indicators" / "EURUSD_M1_iRSI14.csv")
    errors = np.abs(rsi(table["close"].to_numpy()) - table["RSI_14"])[200:]  # The terminal had earlier bars.
    print(f"RSI: {len(errors)} values, largest error {errors.max():.5f}")
    assert len(errors) >= 4800
    assert errors.max() <= 0.00501  # It prints two decimals.


def test_atr_is_the_terminals(shared_data):
    """The terminal's values follow from its orders' stops, rounded to a point, on a feed close to these bars."""
    orders = pd.read_csv(shared_data / "indicators" / "EURUSD_M15_iATR14_implied_by_orders.csv")
    bars = read_bars(shared_data / "bars" / "EURUSD_M15_2024-2026.csv.gz")
    previous = bars.time.searchsorted(orders["order_time"].to_numpy("datetime64[s]").astype(int), "right") - 2
    implied = orders["atr14_of_previous_bar_implied"]
    ours, wilders = (
        np.median(np.abs(each(bars.high, bars.low, bars.close, 14)[previous] - implied)) for each in (atr, talib.ATR)
    )
    print(f"ATR: {len(orders)} values, median error {ours:.2g}; Wilder's {wilders:.2g}")
    assert ours < 2e-6 < 5e-5 < wilders


@pytest.mark.parametrize("period", [2, 14, 200])
def test_rsi_cci_and_atr_agree_with_ta_lib(bars, period):
    prices = bars.high, bars.low, bars.close
    for ours, theirs in (
        (rsi(bars.close, period), talib.RSI(bars.close, period)),
        (cci(*prices, period), talib.CCI(*prices, period)),
        (atr(*prices, period) * 1e3, talib.SMA(talib.TRANGE(*prices), period) * 1e3),
    ):
        np.testing.assert_allclose(ours, np.nan_to_num(theirs), atol=1e-6)


def test_macd_agrees_with_ta_lib_given_a_simple_signal(bars):
    kinds = {"fastmatype": talib.MA_Type.EMA, "slowmatype": talib.MA_Type.EMA, "signalmatype": talib.MA_Type.SMA}
    theirs = talib.MACDEXT(bars.close, fastperiod=12, slowperiod=26, signalperiod=9, **kinds)[:2]
    np.testing.assert_allclose(np.array(macd(bars.close))[:, 400:], np.array(theirs)[:, 400:], atol=1e-12, rtol=0)


def test_macd_is_seeded_with_the_first_price(bars):
    fast, slow = (pd.Series(bars.close).ewm(span=span, adjust=False).mean() for span in (12, 26))
    np.testing.assert_allclose(macd(bars.close)[0], fast - slow, atol=1e-13, rtol=0)


def test_a_recent_window_gives_the_values_of_the_whole_history(bars):
    whole = every_indicator(bars)
    for end in (600, 2345, len(bars)):
        np.testing.assert_allclose(
            every_indicator(bars[end - 600 : end])[:, 500:], whole[:, end - 100 : end], atol=1e-12
        )


@pytest.mark.parametrize("length", [0, 1, 13, 14, 15, 100])
def test_later_bars_change_no_earlier_value(bars, length):
    np.testing.assert_allclose(every_indicator(bars[:length]), every_indicator(bars)[:, :length], atol=1e-12)


def test_flat_and_rising_prices():
    flat = np.full(40, 1.1)
    assert rsi(flat)[-1] == 50
    assert rsi(np.arange(1.0, 40))[-1] == 100
    assert not cci(flat, flat, flat).any()

"""The terminal's records, in our terms."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from trader.bridge.wire import DEMO_MODES, Json
from trader.broker.protocol import Cause, Deal, DealKind, Position, Quote
from trader.market.bars import Bars, Timeframe
from trader.market.symbols import SymbolSpec
from trader.rules.terms import FUTURES_MODES, AccountSettings, CostSettings, Terms
from trader.rules.values import Side

HEDGING, NETTING = 2, 0
FILL_OR_KILL, IMMEDIATE_OR_CANCEL, RETURN = 0, 1, 2
SIDES = (Side.BUY, Side.SELL)
"""By the `type` of an order, position or deal."""
TRADE_KINDS = (DealKind.ENTRY, DealKind.EXIT, DealKind.REVERSAL, DealKind.EXIT)
"""By a deal's `entry`."""
CAUSES = (*[Cause.MANUAL] * 3, Cause.PROGRAM, Cause.STOP_LOSS, Cause.TAKE_PROFIT, Cause.STOP_OUT)
"""By a deal's `reason`; the later ones are the broker's."""
_TRANSFER_TYPES = (2, 3, 6)  # Balance, credit and bonus.


def timeframe_code(timeframe: Timeframe) -> int:
    if timeframe in (Timeframe.W1, Timeframe.MN1):
        return 0x8001 if timeframe is Timeframe.W1 else 0xC001
    return timeframe.seconds // 60 if timeframe.seconds < 3600 else 0x4000 + timeframe.seconds // 3600


def filling_of(symbol_info: Json) -> int:
    """`filling_mode` is a mask, numbered differently from a request's `type_filling`."""
    mask = symbol_info["filling_mode"]
    return FILL_OR_KILL if mask & 1 else IMMEDIATE_OR_CANCEL if mask & 2 else RETURN


def is_real(account: Json) -> bool:
    return account.get("trade_mode") not in DEMO_MODES


def trading_obstacle(status: Json) -> str:
    """What would make every order fail, with the remedy; empty if nothing."""
    terminal, account = status["terminal"], status["account"]
    if terminal["tradeapi_disabled"]:
        return (
            "The terminal blocks Python. In Tools > Options > Expert Advisors, clear "
            '"Disable algorithmic trading via external Python API".'
        )
    if not terminal["trade_allowed"]:
        return "Algo Trading is off. Turn on that button in the terminal's toolbar."
    if not account["trade_allowed"]:
        return "This login may not trade. Use the master password, not the investor's, on an account that is active."
    if not account["trade_expert"]:
        return "The broker forbids automated trading on this account. Ask the broker to allow it."
    return str(status["refusal"])


def quote_of(tick: Json | None, point: float) -> Quote | None:
    if tick is None or not (tick["time"] > 0 and 0 < tick["bid"] <= tick["ask"] < math.inf):
        return None
    return Quote(tick["time"], tick["bid"], round((tick["ask"] - tick["bid"]) / point) * point)


def position_of(record: Json) -> Position:
    return Position(
        id=record["identifier"],
        symbol=record["symbol"],
        side=SIDES[record["type"]],
        lots=record["volume"],
        open_time=record["time"],
        open_price=record["price_open"],
        stop_loss=record["sl"],
        take_profit=record["tp"],
        magic=record["magic"],
        comment=record["comment"],
        profit=record["profit"],
        swap=record["swap"],
    )


def deal_of(record: Json) -> Deal:
    is_trade = record["type"] < len(SIDES)
    other_kind = DealKind.TRANSFER if record["type"] in _TRANSFER_TYPES else DealKind.CHARGE
    return Deal(
        ticket=record["ticket"],
        time=record["time"],
        kind=TRADE_KINDS[record["entry"]] if is_trade else other_kind,
        position_id=record["position_id"],
        symbol=record["symbol"],
        side=SIDES[record["type"]] if is_trade else 0,
        lots=record["volume"],
        price=record["price"],
        profit=record["profit"],
        commission=record["commission"] + record["fee"],
        swap=record["swap"],
        magic=record["magic"],
        cause=CAUSES[record["reason"]] if record["reason"] < len(CAUSES) else Cause.BROKER,
        comment=record["comment"],
    )


def bars_of(rows: Sequence[Any], timeframe: Timeframe) -> Bars:
    """In strictly increasing time, keeping the last of any repeats and no bar without prices."""
    table = np.array(rows, np.float64).reshape(-1, 7)[::-1]
    table = table[(table[:, :5] > 0).all(axis=1) & np.isfinite(table).all(axis=1)]
    times, kept = np.unique(table[:, 0].astype(np.int64), return_index=True)
    return Bars(timeframe, times, *table[kept, 1:].T.copy())


def terms_of(symbol: Json, costs: CostSettings) -> Terms:
    """From the bridge's `symbol` answer, with conversion and margin rates that reproduce its sample trade."""
    account, sample = symbol["account"], symbol["sample"]
    currency = account["currency"].upper()
    spec = SymbolSpec.from_terminal(symbol["info"], currency)
    rates = {}
    if currency not in (spec.profit_currency, spec.base_currency) and spec.calc_mode not in FUTURES_MODES:
        rates[spec.profit_currency] = sample["money_per_price"] / spec.contract_size
    for other in {spec.margin_currency, spec.profit_currency} - {currency, spec.base_currency, *rates}:
        if currency != spec.base_currency or other != spec.profit_currency:
            rates[other] = 1.0  # It bears on margin alone, where the calibration below makes up for it.
    settings = AccountSettings(
        balance=max(account["balance"], 0.01),
        currency=currency,
        leverage=max(account["leverage"], 1),
        mode="hedging" if account["margin_mode"] == HEDGING else "netting",
        rates=rates,
        **({"stop_out_percent": account["margin_so_so"]} if account["margin_so_mode"] == 0 else {}),
    )
    plain_margin = Terms(spec, settings).margin(sample["price"])
    if sample["margin_per_lot"] > 0 and plain_margin > 0:
        # Four figures drop the noise of the terminal's rounding to cents.
        spec = spec.model_copy(update={"margin_rate": float(f"{sample['margin_per_lot'] / plain_margin:.4g}")})
    return Terms(spec, settings, costs)

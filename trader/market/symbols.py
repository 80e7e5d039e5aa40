"""Symbol specifications: built in for the major pairs and gold, else as the terminal gave them."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat

from trader.errors import InputError
from trader.files import write_atomically
from trader.settings import Settings

SPEC_FORMAT = 1

# Our field, and its name in the terminal's `symbol_info`.
TERMINAL_NAMES = {
    "name": "name",
    "digits": "digits",
    "tick_size": "trade_tick_size",
    "tick_value": "trade_tick_value",
    "contract_size": "trade_contract_size",
    "base_currency": "currency_base",
    "profit_currency": "currency_profit",
    "margin_currency": "currency_margin",
    "min_lots": "volume_min",
    "max_lots": "volume_max",
    "lot_step": "volume_step",
    "direction_limit_lots": "volume_limit",
    "stops_level_points": "trade_stops_level",
    "freeze_level_points": "trade_freeze_level",
    "calc_mode": "trade_calc_mode",
    "margin_initial": "margin_initial",
    "margin_hedged": "margin_hedged",
    "margin_hedged_use_leg": "margin_hedged_use_leg",
    "swap_mode": "swap_mode",
    "swap_long": "swap_long",
    "swap_short": "swap_short",
    "triple_swap_day": "swap_rollover3days",
}


class SymbolSpec(Settings):
    """A contract. Modes are numbered as in MetaTrader."""

    name: str
    digits: NonNegativeInt
    tick_size: PositiveFloat
    contract_size: PositiveFloat
    base_currency: str
    profit_currency: str
    margin_currency: str
    tick_value: NonNegativeFloat = 0.0
    tick_value_currency: str = ""
    """The currency of the account that `tick_value` was read on."""
    min_lots: PositiveFloat = 0.01
    max_lots: PositiveFloat = 100.0
    lot_step: PositiveFloat = 0.01
    direction_limit_lots: NonNegativeFloat = 0.0
    """The most that may be open on one side; 0 is no limit."""
    stops_level_points: NonNegativeInt = 0
    freeze_level_points: NonNegativeInt = 0
    calc_mode: int = 0
    margin_rate: PositiveFloat = 1.0
    """`symbol_info` omits this factor, so it is calibrated against `order_calc_margin`."""
    margin_initial: NonNegativeFloat = 0.0
    margin_hedged: NonNegativeFloat = 0.0
    margin_hedged_use_leg: bool = True
    swap_mode: int = 1
    swap_long: float = 0.0
    swap_short: float = 0.0
    triple_swap_day: int = 3
    """The day, from Sunday = 0, whose following midnight counts three nights."""

    @property
    def point(self) -> float:
        return 10.0**-self.digits

    @property
    def stops_level(self) -> float:
        """As a price."""
        return self.stops_level_points * self.point if self.stops_level_points else 0.0

    @classmethod
    def from_terminal(cls, symbol_info: Mapping[str, Any], account_currency: str) -> Self:
        fields = {ours: symbol_info[theirs] for ours, theirs in TERMINAL_NAMES.items()}
        return cls(**fields, tick_value_currency=account_currency)


def _pair(name: str, digits: int = 5, contract_size: float = 100_000.0, swap_points: float = -2.0) -> SymbolSpec:
    # Interest differentials change over the years, so both sides pay a typical mark-up and neither earns carry.
    return SymbolSpec(
        name=name,
        digits=digits,
        tick_size=10.0**-digits,
        contract_size=contract_size,
        base_currency=name[:3],
        profit_currency=name[3:],
        margin_currency=name[:3],
        swap_long=swap_points,
        swap_short=swap_points,
    )


BUILT_IN = {
    spec.name: spec
    for spec in (
        *map(_pair, ("EURUSD", "GBPUSD", "AUDUSD", "NZDUSD", "USDCAD", "USDCHF")),
        _pair("USDJPY", digits=3),
        _pair("XAUUSD", digits=2, contract_size=100.0, swap_points=-8.0),
    )
}
CURRENCIES = {"USD", "EUR", "GBP", "JPY", "AUD", "NZD", "CAD", "CHF"}


def built_in_spec(symbol: str) -> SymbolSpec:
    """The usual terms of a major, a cross of their currencies, or gold. A broker's suffix (`EURUSD.r`) is allowed."""
    stem = re.sub(r"^GOLD", "XAUUSD", symbol.upper())[:6]
    if stem in BUILT_IN:
        return BUILT_IN[stem].model_copy(update={"name": symbol})
    if {stem[:3], stem[3:]} <= CURRENCIES:
        return _pair(stem, digits=3 if stem.endswith("JPY") else 5).model_copy(update={"name": symbol})
    raise InputError(
        f"There is no built-in specification for {symbol!r}. Download the broker's with `trader data fetch`, "
        f"or name the right symbol with --symbol (built in: {', '.join(BUILT_IN)} and their crosses)."
    )


def spec_path(folder: Path, symbol: str) -> Path:
    """Where the specification that goes with a folder's bar files is kept."""
    return folder / (re.sub(r"[^\w.#!+-]", "_", symbol) + ".spec.json")


def write_spec(folder: Path, spec: SymbolSpec) -> None:
    content = json.dumps({"format": SPEC_FORMAT, **spec.model_dump()}, indent=2)
    write_atomically(spec_path(folder, spec.name), content.encode())


def find_spec(folder: Path, symbol: str) -> SymbolSpec:
    """The specification saved in `folder`, else the built-in one."""
    path = spec_path(folder, symbol)
    if not path.exists():
        return built_in_spec(symbol)
    try:
        fields = dict(json.loads(path.read_bytes()))
        if fields.pop("format", None) != SPEC_FORMAT:
            raise ValueError(f"its format is not {SPEC_FORMAT}")
        return SymbolSpec(**fields)
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is not a specification: {error}\nWrite it again with `trader data fetch`.") from error

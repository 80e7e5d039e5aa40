"""A symbol's recorded bars, with its specification."""

from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np

from trader.agents.model_file import Model
from trader.errors import InputError
from trader.market.bar_file import read_bars, symbol_from_name, to_timeframe
from trader.market.bars import Bars, Timeframe, iso_time
from trader.market.profile import DataProfile
from trader.market.resample import resample
from trader.market.symbols import SymbolSpec, find_spec
from trader.trading.config import TradingConfig


class Market(NamedTuple):
    spec: SymbolSpec
    bars: Bars
    finer_bars: Bars | None = None
    """Such as M1, to settle whether a stop or a target came first."""
    generated: bool = False


def read_market(
    config: TradingConfig,
    path: Path,
    symbol: str | None = None,
    end_time: int | None = None,
    timeframe: Timeframe | None = None,
) -> Market:
    """Read a bar file. Bars finer than `timeframe` are joined into it, and kept to settle exits."""
    symbol = symbol or symbol_from_name(path)
    timeframe = timeframe or config.data.timeframe
    as_written = config.data.model_copy(update={"timeframe": None})
    bars = read_bars(path, as_written, server_zone=config.terminal.zone)
    if symbol is None:
        raise InputError(f"The name of {path} does not say which symbol it holds. Give it with --symbol.")
    if end_time is not None and end_time <= bars.time[0]:
        raise InputError(f"{path} begins at {iso_time(bars.time.item(0))}, after the end. Choose a later --to.")
    spec, generated = find_spec(path.parent, symbol), "generated" in path.name.lower()
    if timeframe is None or timeframe is bars.timeframe:
        return Market(spec, bars.between(None, end_time), None, generated)
    return Market(spec, to_timeframe(bars, timeframe, path).between(None, end_time), bars, generated)


def read_markets(
    config: TradingConfig,
    paths: Sequence[Path],
    model_paths: Sequence[Path],
    symbol: str | None = None,
    end_time: int | None = None,
    finer_paths: Sequence[Path] = (),
) -> tuple[list[Market], list[Model]]:
    """Bar files and the models that are to trade them, paired in order and checked against each other."""
    if len(model_paths) != len(paths) or len(finer_paths) not in (0, len(paths)):
        raise InputError("Give one --model for each bar file, in the same order, and likewise any --minutes.")
    markets, models = [], []
    for path, model_path, finer_path in zip_longest(paths, model_paths, finer_paths):
        model = Model.load(model_path)
        name = symbol or symbol_from_name(path) or model.info.symbol
        model.require(name, model.info.timeframe, model_path)
        market = read_market(config, path, name, end_time, model.info.timeframe)
        markets.append(_with_finer_bars(config, market, finer_path) if finer_path else market)
        models.append(model)
    if len({market.spec.name for market in markets}) < len(markets):
        raise InputError("Two of the files hold the same symbol. Give each symbol once.")
    return markets, models


def unlike_training(model: Model, bars: Bars) -> list[str]:
    """The ways in which `bars` differ from those that the model was trained on."""
    return DataProfile(**model.info.profile).differences(bars) if model.info.profile and len(bars) else []


def _with_finer_bars(config: TradingConfig, market: Market, path: Path) -> Market:
    """Bars from another clock or feed would trigger stops at prices that the market never had, so they are refused."""
    finer = read_market(config.changed(data={"timeframe": None}), path, market.spec.name).bars
    bars, joined = market.bars, resample(finer, market.bars.timeframe)
    _, rows, joined_rows = np.intersect1d(bars.time, joined.time, return_indices=True)
    if finer.timeframe.seconds >= bars.timeframe.seconds or not len(rows):
        raise InputError(f"{path} holds no finer bars for this stretch. Give --minutes an M1 file of the same dates.")
    if np.median(np.abs(bars.close[rows] - joined.close[joined_rows])) > 0.1 * np.median(bars.high - bars.low):
        raise InputError(f"The prices in {path} do not match the bars. Use M1 bars of the same symbol and time zone.")
    return market._replace(finer_bars=finer)

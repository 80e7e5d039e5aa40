"""Train, replay and evaluate from Python. Tables are pandas objects, with times on the server's clock.

Each function takes bars as a file's path or a DataFrame, and settings as `config` (a TOML file's path), with keywords
on top of it: `seed=1`, `preset="wide"`, `risk={"per_trade": 0.001}`. Bad input raises `InputError`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import pandas as pd

from trader.agents.model_file import Model
from trader.agents.protocol import Progress, no_progress
from trader.config import Config, read_config, validated
from trader.errors import InputError
from trader.market import bar_file
from trader.market.bars import COLUMNS, Timeframe
from trader.trading.markets import Market, read_market

__all__ = ["Evaluation", "InputError", "Model", "Replay", "evaluate", "read_bars", "replay", "train"]

type File = str | Path
type Source = File | pd.DataFrame
type Date = str | date


@dataclass(frozen=True)
class Replay:
    summary: pd.Series[Any]
    """The figures of `trader replay --json`."""
    trades: pd.DataFrame = field(repr=False)
    equity: pd.DataFrame = field(repr=False)
    decisions: pd.DataFrame = field(repr=False)


@dataclass(frozen=True)
class Evaluation:
    verdict: str
    reason: str
    summary: pd.Series[Any] = field(repr=False)
    """The figures of `trader evaluate --json` that are not in the tables below."""
    results: pd.DataFrame = field(repr=False)
    """A row for each mode and baseline."""
    folds: pd.DataFrame = field(repr=False)
    seeds: pd.DataFrame = field(repr=False)
    breaches: pd.DataFrame = field(repr=False)
    curves: pd.DataFrame = field(repr=False)
    """Daily equity of each mode, baseline and seed."""


def read_bars(path: File, *, config: File | None = None, **settings: Any) -> pd.DataFrame:
    """A bar file as the commands read it, indexed by opening time."""
    chosen = _config(config, settings)
    bars = bar_file.read_bars(Path(path), chosen.data, server_zone=chosen.terminal.zone)
    return _dated(pd.DataFrame({column: getattr(bars, column) for column in COLUMNS})).set_index("time")


def train(
    bars: Source,
    *,
    symbol: str | None = None,
    start: Date | None = None,
    end: Date | None = None,
    keep: Literal["best", "last"] = "best",
    out: File | None = None,
    progress: Progress = no_progress,
    config: File | None = None,
    **settings: Any,
) -> Model:
    """Train on the bars from `start` up to, but not at, `end`. The model is also saved if `out` names a file."""
    from trader.research import training

    chosen = _config(config, settings)
    market, start_time = _market(chosen, bars, symbol, end), _server_time(start) or 0
    if out:
        return training.train_to_file(chosen, market, Path(out), start_time, keep, progress)
    return training.train(chosen, market.spec, market.bars, start_time=start_time, keep=keep, progress=progress)


def replay(
    bars: Source,
    model: Model | File,
    *,
    symbol: str | None = None,
    start: Date | None = None,
    end: Date | None = None,
    learn: bool = False,
    progress: Progress = no_progress,
    config: File | None = None,
    **settings: Any,
) -> Replay:
    """Trade the bars through the engine, on the simulated broker. `model` is never changed."""
    from trader.trading import replay as replaying
    from trader.trading.agents import load_agent
    from trader.trading.results import take_results

    chosen, model = _config(config, settings), model if isinstance(model, Model) else Model.load(Path(model))
    named = None if isinstance(bars, pd.DataFrame) else bar_file.symbol_from_name(Path(bars))
    symbol = symbol or named or model.info.symbol
    model.require(symbol, model.info.timeframe, "The model")
    market = _market(chosen, bars, symbol, end, model.info.timeframe)
    agent, start_time = load_agent(model, chosen, chosen.terms(market.spec)), _server_time(start) or 0
    journal = replaying.replay(chosen, [market], [agent], start_time=start_time, learn=learn, progress=progress)
    results = take_results(journal)
    equity, decisions = _dated(results.equity).set_index("time"), _dated(results.decisions).set_index("bar_time")
    return Replay(pd.Series(results.summary), _dated(results.trades), equity, decisions)


def evaluate(
    bars: Source | Mapping[str, Source],
    *,
    symbol: str | None = None,
    start: Date | None = None,
    end: Date | None = None,
    out: File | None = None,
    progress: Progress = no_progress,
    config: File | None = None,
    **settings: Any,
) -> Evaluation:
    """Walk forward and give a verdict. Bars by symbol, in a dict, share one account.

    With `out`, the result and its report are written to that folder, and an interrupted call carries on.
    """
    from trader.report.evaluation import write_evaluation_report
    from trader.research import walk_forward

    chosen, folder = _config(config, settings), Path(out) if out else None
    sources = bars.items() if isinstance(bars, Mapping) else [(symbol, bars)]
    markets = [_market(chosen, source, name, end) for name, source in sources]
    result, curves = walk_forward.evaluate(
        chosen, chosen.evaluate, markets, folder, start_time=_server_time(start) or 0, progress=progress
    )
    if folder:
        write_evaluation_report(folder)
    fields = result.model_dump()
    results = pd.DataFrame.from_dict(fields.pop("results"), orient="index")
    folds, seeds, breaches = (pd.json_normalize(fields.pop(name), sep="_") for name in ("folds", "seeds", "breaches"))
    tables = results, folds, seeds.set_index("seed"), breaches.set_index("setting"), curves
    return Evaluation(result.verdict, result.reason, pd.Series(fields), *tables)


def _config(path: File | None, settings: dict[str, Any]) -> Config:
    config = read_config(Path(path)) if path else Config()
    return validated(config.fields_with(settings), "The keywords")


def _market(
    config: Config, bars: Source, symbol: str | None, end: Date | None, timeframe: Timeframe | None = None
) -> Market:
    if not isinstance(bars, pd.DataFrame):
        return read_market(config, Path(bars), symbol, _server_time(end), timeframe)
    if not symbol:
        raise InputError('A DataFrame does not say which symbol it holds. Give it, as in symbol="EURUSD".')
    # Going through a file gives a DataFrame the same checks, and the same choice of column names.
    with TemporaryDirectory() as folder:
        path, is_dated = Path(folder, "DataFrame.csv"), isinstance(bars.index, pd.DatetimeIndex)
        bars.to_csv(path, index=is_dated, index_label="time")
        return read_market(config, path, symbol, _server_time(end), timeframe)


def _server_time(moment: Date | None) -> int | None:
    if moment is None:
        return None
    stamp = pd.to_datetime(str(moment), format="ISO8601", errors="coerce")
    if pd.isna(stamp) or stamp.tzinfo:
        raise InputError(f"{moment!r} is not a date on the server's clock. Write it as 2024-01-31, with no zone.")
    return int(stamp.timestamp())


def _dated(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(**{str(name): pd.to_datetime(table[name], unit="s") for name in table.filter(regex="time$")})

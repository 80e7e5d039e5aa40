"""A run's result in words: one sentence, what qualifies it, and why bars were not traded."""

from typing import NamedTuple

from trader.report.wording import counted, day, number, percent, signed, tone, words
from trader.rules.reasons import Reason
from trader.trading.results import Results

MODES = {"replay": "Replay", "paper": "Paper trading", "live": "Live trading"}
GENERATED = "The market is generated. It shows the machinery at work, and says nothing of real markets."
LASTING_HALTS = (Reason.DRAWDOWN, Reason.TOTAL_LOSS)


class Figure(NamedTuple):
    label: str
    value: str
    remark: str = ""
    tone: str = ""


class ReasonCount(NamedTuple):
    code: str
    meaning: str
    bars: int
    share: float


def sentence(results: Results) -> str:
    summary, amount = results.summary, f"{number(abs(results.summary['net_profit']))} {results.info.currency}"
    if not summary["bars"]:
        return "No bar has closed yet."
    if summary["trades"]:
        verb = "Made" if summary["net_profit"] >= 0 else "Lost"
        result = (
            f"{verb} {amount} ({percent(summary['return'], 2, signed=True)}) in {counted(summary['trades'], 'trade')}"
        )
    else:
        result = f"{'Closed' if summary['deals'] else 'Made'} no trades in {counted(summary['bars'], 'bar')}"
    share = _trained_share(results)
    sample = "in-sample" if share > 0.99 else "partly in-sample" if summary["in_sample"] else "out-of-sample"
    market = ", on a generated market" if summary["generated"] else ""
    halts = _halts(results, *LASTING_HALTS)
    halted = f", and was halted by the {words(halts[-1][1])} limit on {day(halts[-1][0])}" if halts else ""
    return f"{result}, {sample}{market}{halted}."


def subject(results: Results) -> str:
    """Such as `Replay of EURUSD H1, 2 Jan 2024 to 31 Dec 2024, frozen`."""
    info, times = results.info, results.decisions["bar_time"]
    markets = ", ".join(f"{symbol} {each.timeframe}" for symbol, each in info.symbols.items())
    dates = f", {day(int(times.min()))} to {day(int(times.max()))}" if len(times) else ""
    return f"{MODES[info.mode]} of {markets}{dates}, with learning {'on' if info.learn else 'off'}"


def cautions(results: Results) -> list[str]:
    """What the reader must know before believing the figures."""
    summary, found = results.summary, []
    if summary["in_sample"]:
        last = max(each.trained_to for each in results.info.symbols.values())
        found.append(
            f"In-sample: the model trained on {percent(_trained_share(results), 0)} of these bars (up to {day(last)}), "
            "so this is no evidence of an edge."
        )
    if summary["generated"]:
        found.append(GENERATED)
    if halted_bars := sum(summary["reasons"].get(reason, 0) for reason in LASTING_HALTS):
        found.append(f"A loss limit kept it out of the market for {counted(halted_bars, 'bar')}.")
    if days := len(_halts(results, Reason.DAILY_LOSS)):
        found.append(f"The daily loss limit halted trading on {counted(days, 'day')}.")
    if ambiguous := summary["ambiguous_trades"]:
        remedy = " Give `trader replay` M1 bars with --minutes to settle which came first."
        found.append(
            f"In {counted(ambiguous, 'trade')} ({percent(ambiguous / max(summary['trades'], 1))}) one bar touched "
            f"both stop and target, which counts as a stop.{remedy * (results.info.mode == 'replay')}"
        )
    return found


def headline_figures(results: Results) -> list[Figure]:
    summary, currency = results.summary, results.info.currency
    net_profit, fall = summary["net_profit"], summary["equity_drawdown_relative"]
    times = results.equity["time"]
    years = float(times.iloc[-1] - times.iloc[0]) / (365.25 * 86_400)
    # An annual Sharpe ratio's standard error is close to 1 / sqrt(years), however many bars they hold.
    luck = f"luck alone gives ±{number(2 / years**0.5, 1)}" if summary["sharpe"] is not None else ""
    return [
        Figure("Net profit", signed(net_profit), f"{currency}, after costs", tone(net_profit)),
        Figure("Equity drawdown", percent(summary["equity_drawdown"], 2), f"{number(fall)} {currency}"),
        Figure("Sharpe ratio", number(summary["sharpe"]), luck),
        Figure("Profit factor", number(summary["profit_factor"]), "gains over losses"),
        Figure("Recovery factor", number(summary["recovery_factor"]), "profit over drawdown"),
        Figure("Trades", f"{summary['trades']:,}", f"{percent(summary['win_rate'])} won" if summary["trades"] else ""),
    ]


def reason_counts(results: Results) -> list[ReasonCount]:
    """Of the bars with no order, the commonest first."""
    bars = results.summary["bars"]
    return [
        ReasonCount(code, meaning_of(code), count, count / bars)
        for code, count in results.summary["reasons"].items()
        if code != Reason.ORDERED
    ]


def meaning_of(code: str) -> str:
    """A later release's journal may hold codes that this one does not know."""
    return next((reason.meaning for reason in Reason if reason == code), "")


def _trained_share(results: Results) -> float:
    symbols, times = results.decisions["symbol"], results.decisions["bar_time"]
    trained = sum(
        int(((symbols == symbol) & times.between(each.trained_from, each.trained_to)).sum())
        for symbol, each in results.info.symbols.items()
    )
    return trained / len(times)


def _halts(results: Results, *limits: Reason) -> list[tuple[int, Reason]]:
    events, by_message = results.events, {limit.meaning: limit for limit in limits}
    halts = events[events["code"] == "halted"]
    pairs = zip(halts["time"].tolist(), halts["message"], strict=True)
    return [(time, by_message[message]) for time, message in pairs if message in by_message]

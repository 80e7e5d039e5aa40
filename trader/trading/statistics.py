"""The Strategy Tester's statistics, by its own definitions, so that the two reports can be laid side by side."""

import math
from collections.abc import Sequence
from typing import NamedTuple, SupportsFloat

import numpy as np
from numpy.typing import ArrayLike

from trader.broker.protocol import Deal, DealKind
from trader.market.bars import DAY_SECONDS, Floats, Ints
from trader.rules.values import cents

type Statistics = dict[str, int | float | None]
"""Ready for JSON. Shares are fractions, losses are negative, and a figure that has no value is None."""

_YEAR_SECONDS = 365.25 * DAY_SECONDS
_CLOSING = (DealKind.EXIT, DealKind.REVERSAL)


class _Drawdown(NamedTuple):
    absolute: float
    """How far the curve went below the deposit."""
    maximal: float
    """The largest fall in money."""
    maximal_share: float
    relative: float
    """The fall that was the largest share of its peak."""
    relative_share: float


def compute_statistics(
    deals: Sequence[Deal],
    deposit: float,
    times: ArrayLike = (),
    equity: ArrayLike = (),
    lowest_equity: ArrayLike | None = None,
    margin: ArrayLike | None = None,
) -> Statistics:
    """Judge `deals`, oldest first, on an account that held `deposit` before the first of them.

    The arrays have a value for each bar: its time, the equity then, the lowest equity since the bar before, and the
    margin in use. Deposits and withdrawals among the deals count as neither profit nor drawdown.
    """
    nets = np.array([deal.net for deal in deals])
    is_transfer = np.array([deal.kind == DealKind.TRANSFER for deal in deals], bool)
    is_closing = np.array([deal.kind in _CLOSING for deal in deals], bool)
    balances, transferred = deposit + nets.cumsum(), (nets * is_transfer).cumsum()
    results, trade_results = nets[~is_transfer], nets[is_closing]
    gross_profit, gross_loss = _total(results[results > 0]), _total(results[results < 0])
    net_profit = cents(gross_profit + gross_loss)

    times, equity = np.asarray(times, np.int64), np.asarray(equity, float)
    deal_times = np.maximum.accumulate(np.array([deal.time for deal in deals], np.int64))
    bar_transferred = np.append(0.0, transferred)[deal_times.searchsorted(times, "right")]
    lowest = equity if lowest_equity is None else np.asarray(lowest_equity, float)
    balance_fall = _drawdown(deposit, balances, balances, transferred)
    equity_fall = _drawdown(deposit, equity, lowest, bar_transferred) if len(times) else balance_fall
    return {
        "bars": len(times),
        "trades": len(trade_results),
        "deals": sum(deal.side != 0 for deal in deals),
        "deposit": deposit,
        "final_balance": cents(deposit + _total(nets)),
        "net_profit": net_profit,
        "gross_profit": gross_profit,
        "gross_loss": gross_loss,
        "commission": _total(np.array([deal.commission for deal in deals])),
        "swap": _total(np.array([deal.swap for deal in deals])),
        "return": float(growth(deposit, balances, transferred).prod() - 1),
        "profit_factor": _ratio(gross_profit, -gross_loss),
        "expected_payoff": _ratio(net_profit, len(trade_results)),
        "recovery_factor": _ratio(net_profit, equity_fall.maximal),
        "sharpe": annual_sharpe(times, growth(deposit, equity, bar_transferred) - 1),
        "balance_drawdown": balance_fall.relative_share,
        "equity_drawdown": equity_fall.relative_share,
        **{f"balance_drawdown_{name}": value for name, value in balance_fall._asdict().items()},
        **{f"equity_drawdown_{name}": value for name, value in equity_fall._asdict().items()},
        "lowest_margin_level": None if margin is None else _lowest_margin_level(equity, np.asarray(margin, float)),
        **_trade_figures(trade_results, np.array([-deal.side for deal in deals], np.int64)[is_closing]),
        **_streak_figures(trade_results),
        **_curve_figures(deposit, balances[is_closing], transferred[is_closing]),
        **_holding_figures(deals),
    }


def annual_sharpe(times: Ints, returns: Floats) -> float | None:
    """From each bar's return, scaled by the number of bars that a year of `times` holds."""
    if len(returns) < 2 or times[-1] <= times[0] or not returns.std() > 0:
        return None
    bars_a_year = (len(times) - 1) * _YEAR_SECONDS / (times[-1] - times[0])
    return float(returns.mean() / returns.std(ddof=1) * math.sqrt(bars_a_year))


def _total(money: Floats) -> float:
    return cents(math.fsum(money.tolist()))


def _ratio(numerator: SupportsFloat, denominator: SupportsFloat) -> float | None:
    return float(numerator) / float(denominator) if denominator else None


def growth(deposit: float, values: Floats, transferred: Floats) -> Floats:
    """Each value over the one before, without what was paid in or out between them."""
    before, paid_in = np.append(deposit, values)[:-1], np.diff(transferred, prepend=0.0)
    ratios: Floats = np.divide(values - paid_in, before, out=np.ones(len(values)), where=before > 0)
    return ratios


def falls(deposit: float, values: Floats, lowest: Floats, transferred: Floats) -> tuple[Floats, Floats]:
    """How far below the peak so far each of `lowest`, the worst on the way to each value, lies: in money and share."""
    lowest = _comparable(values, lowest, transferred)
    peaks = np.maximum.accumulate(np.append(deposit, values - transferred))[:-1] + transferred
    money = np.maximum(peaks - lowest, 0)
    return money, np.divide(money, peaks, out=np.zeros(len(money)), where=peaks > 0)


def _comparable(values: Floats, lowest: Floats, transferred: Floats) -> Floats:
    """The lowest may date from before a deposit in the same bar, which must not pass for a fall."""
    return np.where(np.diff(transferred, prepend=0.0) == 0, np.minimum(lowest, values), values)


def _drawdown(deposit: float, values: Floats, lowest: Floats, transferred: Floats) -> _Drawdown:
    if not len(values):
        return _Drawdown(0.0, 0.0, 0.0, 0.0, 0.0)
    money, shares = falls(deposit, values, lowest, transferred)
    maximal, relative = money.argmax(), shares.argmax()
    absolute = max(0.0, deposit - (_comparable(values, lowest, transferred) - transferred).min())
    return _Drawdown(
        cents(float(absolute)),
        cents(money.item(maximal)),
        shares.item(maximal),
        cents(money.item(relative)),
        shares.item(relative),
    )


def _lowest_margin_level(equity: Floats, margin: Floats) -> float | None:
    return float((equity[margin > 0] / margin[margin > 0]).min()) if (margin > 0).any() else None


def _trade_figures(results: Floats, sides: Ints) -> Statistics:
    """A trade's result leaves out its entry's commission, as in the tester. One that breaks even is a win."""
    won = results >= 0
    wins, losses = results[won], results[~won]
    return {
        "wins": len(wins),
        "losses": len(losses),
        "win_rate": _ratio(len(wins), len(results)),
        "long_trades": int((sides > 0).sum()),
        "long_win_rate": _ratio(won[sides > 0].sum(), (sides > 0).sum()),
        "short_trades": int((sides < 0).sum()),
        "short_win_rate": _ratio(won[sides < 0].sum(), (sides < 0).sum()),
        "largest_win": cents(float(wins.max())) if len(wins) else None,
        "largest_loss": cents(float(losses.min())) if len(losses) else None,
        "average_win": _ratio(wins.sum(), len(wins)),
        "average_loss": _ratio(losses.sum(), len(losses)),
    }


def _streak_figures(results: Floats) -> Statistics:
    """The longest streaks are the tester's "maximum" ones, and the largest in money its "maximal" ones."""
    won = results >= 0
    starts = np.flatnonzero(np.diff(won, prepend=~won[:1]))
    lengths, amounts = np.diff(starts, append=len(results)), np.add.reduceat(results, starts)
    figures: Statistics = {}
    for name, chosen in (("win", won[starts]), ("loss", ~won[starts])):
        streaks = list(zip(lengths[chosen].tolist(), map(cents, amounts[chosen].tolist()), strict=True))
        longest = max(streaks, key=lambda streak: (streak[0], abs(streak[1])), default=(0, 0.0))
        largest = max(streaks, key=lambda streak: abs(streak[1]), default=(0, 0.0))
        figures[f"longest_{name}_streak"], figures[f"longest_{name}_streak_profit"] = longest
        figures[f"largest_{name}_streak"], figures[f"largest_{name}_streak_profit"] = largest
        figures[f"average_{name}_streak"] = _ratio(lengths[chosen].sum(), chosen.sum())
    trades, pairs = len(results), 2 * int(won.sum()) * int((~won).sum())
    spread = math.sqrt(pairs * (pairs - trades) / (trades - 1)) if pairs > trades else 0.0
    return figures | {"z_score": _ratio(trades * (len(starts) - 0.5) - pairs, spread)}


def _curve_figures(deposit: float, balances: Floats, transferred: Floats) -> Statistics:
    """Holding-period returns and the straight line through the deposit and the balance after each trade."""
    figures: Statistics = dict.fromkeys(("ahpr", "ghpr", "lr_correlation", "lr_standard_error"))
    if len(balances):
        ratios = growth(deposit, balances, transferred)
        figures["ahpr"] = float(ratios.mean())
        figures["ghpr"] = float(np.exp(np.log(ratios).mean())) if (ratios > 0).all() else None
    curve = np.append(deposit, balances - transferred)
    if len(curve) > 2 and np.ptp(curve) > 0:
        correlation = float(np.corrcoef(np.arange(len(curve)), curve)[0, 1])
        figures["lr_correlation"] = correlation
        figures["lr_standard_error"] = math.sqrt(curve.var(ddof=2) * (1 - correlation**2))
    return figures


def _holding_figures(deals: Sequence[Deal]) -> Statistics:
    opened: dict[int, int] = {}
    seconds = []
    for deal in deals:
        if deal.kind in _CLOSING and deal.position_id in opened:
            seconds.append(deal.time - opened[deal.position_id])
        if deal.kind == DealKind.REVERSAL or (deal.kind == DealKind.ENTRY and deal.position_id not in opened):
            opened[deal.position_id] = deal.time
    return {
        "shortest_holding_seconds": min(seconds, default=None),
        "longest_holding_seconds": max(seconds, default=None),
        "average_holding_seconds": _ratio(sum(seconds), len(seconds)),
    }

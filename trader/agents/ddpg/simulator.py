"""Trades on past bars, on many simulated accounts at once. All exploration happens here, and costs no money."""

import numpy as np
from numpy.typing import NDArray

from trader.agents.ddpg import actions as act
from trader.agents.ddpg import forecast
from trader.agents.ddpg.accounts import Accounts
from trader.agents.ddpg.history import FORECAST_UNIT, History
from trader.agents.ddpg.settings import DdpgSettings
from trader.agents.ddpg.state import LAYOUTS, Rows
from trader.agents.learner import Learner, Transitions
from trader.market.bars import DAY_SECONDS, Floats, Ints
from trader.rules.limits import RiskSettings
from trader.rules.outcomes import score_trades
from trader.rules.terms import Terms
from trader.rules.values import Values

_OUTLIER = 4.0
"""In deviations. One gap must not outweigh a year of ordinary bars."""
_MOST_FITTED_BARS = 200_000
_RANDOM_TRADES = 3


def rows_of(transitions: Transitions, rows: slice) -> Transitions:
    return Transitions(**{name: part[rows] for name, part in vars(transitions).items() if name != "continuation"})


class Simulator:
    def __init__(self, history: History, settings: DdpgSettings, terms: Terms, risk: RiskSettings) -> None:
        self.history, self.settings, self.terms = history, settings, terms
        self.risk_limit = risk.open_total / risk.per_trade
        self.outcome_bars = settings.max_hold_bars + 1
        """How many bars after a decision its outcome may need."""
        self._bar_seconds = history.bars.timeframe.seconds
        self._rollover_seconds = 60 * risk.rollover_minutes * (self._bar_seconds < DAY_SECONDS)
        self._is_netting = terms.account.mode == "netting"
        self._has_forecast = LAYOUTS[settings.network].has_forecast

    def fit_forecast(self, first: int, end: int) -> forecast.Forecast:
        """From the decision bars `first` up to `end`, less those whose next bar begins or ends at rollover."""
        if not self._has_forecast:
            return ()
        index = np.arange(max(first, end - _MOST_FITTED_BARS), end)
        clear = index[self._may_enter(index) & self._may_enter(index + 1)]
        index = clear if 2 * len(clear) > len(index) else index  # Slow bars nearly all touch a rollover.
        return forecast.fit(self.history.rows[index, :-1], self._next_moves(index))

    def flat_actions(self, learner: Learner, first: int, end: int) -> Rows:
        """What the actor would do at these bars with nothing open."""
        sides = np.zeros((end - first, act.SIDE_SIZE), np.float32)
        return learner.act_many(self.history.rows[first:end], sides, target=True)

    def masked(self, first: int, actions: Rows) -> Rows:
        """The actions from bar `first` on, with no size where entries are barred."""
        actions = actions.copy()
        actions[~self._may_enter(slice(first, first + len(actions))), : act.HOLD] = 0
        return actions

    def predicted_results(self, learner: Learner, first: int, actions: Rows) -> Rows:
        """What the critic expects of `shadow_trade`'s results."""
        sides = np.zeros((len(actions), act.SIDE_SIZE), np.float32)
        values = learner.values(self.history.rows[first : first + len(actions)], sides, actions, target=True)
        payoffs = values[:, 2:4] * 2 * self.settings.risk_aversion
        signal = act.signals(actions)
        size = np.where(np.abs(signal) >= self.settings.min_size, np.abs(signal), 0)
        return np.asarray(size * np.where(signal > 0, *payoffs.T))

    def shadow_trade(self, first: int, actions: Rows) -> Floats:
        """Trade each action from bar `first` on, on an account of its own: a row of results, and one of skills."""
        signal, index = act.signals(actions).astype(float), np.arange(first, first + len(actions))
        traded = np.flatnonzero(np.abs(signal) >= max(self.settings.min_size, 1e-6))
        results = np.zeros(len(actions))
        if len(traded):
            chosen = actions[traded].astype(float)
            hold_bars = np.rint(act.holding_time(chosen[:, act.HOLD], self.settings.max_hold_bars)).astype(np.int64)
            payoffs = self._payoffs(index[traded], np.sign(signal[traded]), chosen, hold_bars)
            results[traded] = np.abs(signal[traded]) * payoffs
        return np.array([results, signal * self._next_moves(index)])

    def explore(self, index: Ints, rng: np.random.Generator) -> Transitions:
        """A random action on a random account at each of these bars, its reward, and that account a bar later.

        The reward is the trade's whole result less a charge for the variance that it adds to the account. It is
        scaled so that, on a flat account, the best size equals the result for a size of 1.
        """
        count, settings = len(index), self.settings
        actions, buys = rng.random((count, act.ACTION_SIZE)), rng.random(count) < 0.5
        # An actor seldom wants both sides, so the other side's size is mostly small.
        strong, weak = actions[:, act.BUY] ** 1.5, (actions[:, act.SELL] ** 2) ** 2 * actions[:, act.BUY]
        buy, sell = np.where(buys, strong, weak), np.where(buys, weak, strong)
        actions[:, act.BUY], actions[:, act.SELL] = buy, sell
        hold_bars = self._random_rounded_hold(actions[:, act.HOLD], rng)

        before = self._random_accounts(count, rng)
        room = self._room(before) * self._may_enter(index)
        filled, overlap = np.minimum(1, room / np.maximum(strong, 1e-9)), before.overlap(hold_bars)
        drift = self._drift(index) if self._has_forecast and settings.remove_luck else None
        reward = np.zeros((count, 5), np.float32)
        for column, side, size in ((1, 1, buy), (2, -1, sell)):
            payoffs = np.clip(self._payoffs(index, side, actions, hold_bars, drift), -_OUTLIER, _OUTLIER)
            reward[:, column] = filled * payoffs / (2 * settings.risk_aversion)
            reward[:, column + 2] = -filled * (filled * size / 2 + side * overlap)

        size = filled * (buy - sell)
        if self._is_netting:  # Any trade takes the one slot. As a chance that grows with size, that has a gradient.
            size *= rng.random(count) < 2 * np.abs(size)
        after = before.a_bar_after(size, hold_bars)
        return Transitions(
            state=self.history.rows.take(index, 0),
            action=actions,
            reward=reward,
            next_state=self.history.rows.take(index + 1, 0),
            side=before.side_input(room),
            next_side=after.side_input(self._room(after) * self._may_enter(index + 1)),
        )

    def may_enter_after(self, bar_time: Values) -> Values:
        """The guard bars entries around rollover, where bid bars show an edge that the real spread takes away."""
        time_of_day = (bar_time + self._bar_seconds) % DAY_SECONDS
        return (time_of_day >= self._rollover_seconds) & (time_of_day <= DAY_SECONDS - self._rollover_seconds)

    def _may_enter(self, index: Ints | slice) -> NDArray[np.bool_]:
        return np.asarray(self.may_enter_after(self.history.bars.time[index]))

    def _room(self, accounts: Accounts) -> Floats:
        return accounts.room(self.risk_limit, self._is_netting)

    def _random_rounded_hold(self, outputs: Floats, rng: np.random.Generator) -> Ints:
        """Rounding at random makes the reward a smooth function of the holding time."""
        hold_bars = act.holding_time(outputs, self.settings.max_hold_bars) + rng.random(len(outputs))
        return np.asarray(hold_bars, np.int64)

    def _random_accounts(self, count: int, rng: np.random.Generator) -> Accounts:
        """Each has traded at random on the last few bars: some never and some always, each leaning to one side."""
        accounts = Accounts.flat(self.settings.max_hold_bars, count)
        lean, activity = rng.random((2, count))
        for chance, size, hold in rng.random((_RANDOM_TRADES, 3, count)):
            room = self._room(accounts)
            size = np.clip((lean + size - 1) * (chance < activity), -room, room)
            accounts = accounts.a_bar_after(size, self._random_rounded_hold(hold, rng))
        return accounts

    def _drift(self, index: Ints) -> Floats:
        """Row k: the price move that was forecast, bar by bar, over the k + 1 bars after each decision.

        Later bars count for less, as a later trade could take them with better knowledge.
        """
        moves, drift = self.history.forecast_moves, np.empty((self.settings.max_hold_bars, len(index)))
        total: Values = 0.0
        for ahead, row in enumerate(drift):
            weight = FORECAST_UNIT * self.settings.drift_discount**ahead
            total = np.add(total, moves[ahead:].take(index) * weight, out=row)
        return drift

    def _payoffs(
        self, index: Ints, side: Values, actions: Floats, hold_bars: Ints, drift: Floats | None = None
    ) -> Floats:
        """Results after costs for a size of 1, in deviations over the holding time.

        Given a `drift`, it takes the place of the price's own move over the bars held. What goes is luck.
        """
        bars, deviation = self.history.bars, self.history.deviation[index] * hold_bars**0.5
        stop, target = act.distances(actions[:, act.STOP], actions[:, act.TARGET], deviation)
        profit, _, bars_held = score_trades(self.terms, bars, index, side, stop, target, hold_bars)
        gain = profit / self.terms.money_per_price(bars.close[index])
        if drift is not None:
            move = bars.open[index + 1 + bars_held] - bars.open[index + 1]
            gain += side * (drift[bars_held - 1, np.arange(len(index))] - move)
        return np.asarray(gain / deviation)

    def _next_moves(self, index: Ints) -> Floats:
        """From the open at which a decision would fill to the next, in deviations."""
        opens = self.history.bars.open
        return np.clip((opens[index + 2] - opens[index + 1]) / self.history.deviation[index], -_OUTLIER, _OUTLIER)

"""Trades on past bars, on many simulated accounts at once. All exploration happens here, and costs no money."""

import numpy as np
from numpy.typing import NDArray

from trader.agents.ddpg import actions as act
from trader.agents.ddpg.evidence import Evidence
from trader.agents.ddpg.history import History
from trader.agents.ddpg.networks import K
from trader.agents.ddpg.products import Pairs, find_products, with_products
from trader.agents.ddpg.settings import DdpgSettings
from trader.agents.ddpg.state import Rows
from trader.agents.learner import Learner, Transitions
from trader.market.bars import DAY_SECONDS, Floats, Ints
from trader.rules.limits import RiskSettings
from trader.rules.outcomes import score_trades
from trader.rules.terms import Terms
from trader.rules.values import Values

_OUTLIER = 5.0
"""In deviations. One gap must not outweigh a year of ordinary bars."""
_SEARCH_BARS = 100_000


def rows_of(transitions: Transitions, rows: slice) -> Transitions:
    return Transitions(**{name: part[rows] for name, part in vars(transitions).items() if name != "continuation"})


class Simulator:
    def __init__(self, history: History, settings: DdpgSettings, terms: Terms, risk: RiskSettings) -> None:
        self.history, self.settings, self.terms = history, settings, terms
        self.risk_limit = risk.open_total / risk.per_trade
        self._rollover_seconds = 60 * risk.rollover_minutes
        self.pairs: Pairs = ()
        self.outcome_bars = settings.max_hold_bars + 1
        """How many bars after a decision its outcome may need."""
        self._has_products = settings.network == "compact"

    def states(self, index: Ints | slice) -> Rows:
        rows = self.history.rows[index]
        return with_products(rows, self.pairs) if self._has_products else rows

    def search_products(self, first: int, end: int) -> None:
        """Fill the state's free slots from the decision bars `first` up to `end`."""
        if self._has_products:
            index = np.arange(max(first, end - _SEARCH_BARS), end)
            self.pairs = find_products(self.history.rows[index], self._next_returns(index), self.pairs)

    def flat_actions(self, learner: Learner, first: int, end: int, *, masked: bool = True) -> Rows:
        """What the actor would do at these bars with nothing open; if `masked`, nothing where entries are barred."""
        sides = np.zeros((end - first, act.SIDE_SIZE), np.float32)
        actions = learner.act_many(self.states(slice(first, end)), sides, target=True)
        if masked:
            actions[~self._may_enter(slice(first, end)), : act.HOLD] = 0
        return actions

    def predicted_results(self, learner: Learner, first: int, actions: Rows) -> Rows:
        """What the critic expects of `shadow_trade`'s results."""
        sides = np.zeros((len(actions), act.SIDE_SIZE), np.float32)
        payoffs = learner.values(self.states(slice(first, first + len(actions))), sides, actions, target=True)[:, 2:4]
        signal = act.signals(actions)
        return np.where(np.abs(signal) >= self.settings.min_size, np.abs(signal), 0) * np.where(signal > 0, *payoffs.T)

    def shadow_trade(self, first: int, actions: Rows, evidence: Evidence) -> tuple[Evidence, Floats]:
        """Trade each of the actions from bar `first` on, on an account of its own: the new evidence, and results."""
        signal, index = act.signals(actions).astype(float), np.arange(first, first + len(actions))
        traded = np.flatnonzero(np.abs(signal) >= max(self.settings.min_size, 1e-6))
        results = np.zeros(len(actions))
        if len(traded):
            chosen = actions[traded].astype(float)
            hold_bars = np.rint(act.holding_time(chosen[:, act.HOLD], self.settings.max_hold_bars)).astype(np.int64)
            payoffs = self._payoffs(index[traded], np.sign(signal[traded]), chosen, hold_bars)
            results[traded] = np.abs(signal[traded]) * payoffs
        return evidence.after(results, signal * self._next_returns(index), self.history.bars.time[index]), results

    def explore(self, index: Ints, rng: np.random.Generator) -> Transitions:
        """A random action on a random account at each of these bars, its reward, and that account a bar later.

        The reward is the trade's whole result less a charge for the variance that it adds to the account.
        """
        count, longest = len(index), self.settings.max_hold_bars
        netting = self.terms.account.mode == "netting"
        actions = rng.random((count, act.ACTION_SIZE))
        buys = rng.random(count) < 0.5
        # An actor seldom wants both sides, so the other side's size is mostly small.
        strong, weak = actions[:, act.BUY] ** 1.5, (actions[:, act.SELL] ** 2) ** 2 * actions[:, act.BUY]
        buy, sell = np.where(buys, strong, weak), np.where(buys, weak, strong)
        actions[:, act.BUY], actions[:, act.SELL] = buy, sell
        # Rounding at random makes the reward a smooth function of the holding time.
        hold_bars = (act.holding_time(actions[:, act.HOLD], longest) + rng.random(count)).astype(np.int64)

        before = self._random_accounts(count, 1 if netting else 2, rng)
        room = before.room(self.risk_limit, netting) * self._may_enter(index)
        filled = np.minimum(1, room / np.maximum(strong, 1e-9))
        overlap, aversion = before.overlap(hold_bars), self.settings.risk_aversion
        reward = np.zeros((count, 6), np.float32)
        reward[:, 1] = filled * np.clip(self._payoffs(index, 1, actions, hold_bars), -_OUTLIER, _OUTLIER)
        reward[:, 2] = filled * np.clip(self._payoffs(index, -1, actions, hold_bars), -_OUTLIER, _OUTLIER)
        reward[:, 3] = -aversion * filled * (filled * buy + 2 * overlap)
        reward[:, 4] = -aversion * filled * (filled * sell - 2 * overlap)
        reward[:, 1:5] *= (self.settings.discount ** ((hold_bars - 1) / 2 * K["disc"]))[:, None]
        reward[:, 5] = self._next_returns(index)

        size = filled * (buy - sell)
        if netting:  # Any trade takes the one slot. As a chance that grows with size, that cost has a gradient.
            size *= rng.random(count) < 2 * np.abs(size)
        after = act.OpenTrades(
            np.vstack([before.exposure, size / hold_bars**0.5]),
            np.maximum(np.vstack([before.bars_left, hold_bars]) - 1, 0),
            np.vstack([before.risk, np.abs(size)]),
        )
        return Transitions(
            state=self.states(index),
            action=actions,
            reward=reward,
            next_state=self.states(index + 1),
            side=before.side_input(longest, room),
            next_side=after.side_input(longest, after.room(self.risk_limit, netting) * self._may_enter(index + 1)),
        )

    def _may_enter(self, index: Ints | slice) -> NDArray[np.bool_]:
        """The guard bars entries around rollover, where bid bars show an edge that the real spread takes away."""
        bars = self.history.bars
        from_midnight = np.abs(
            (bars.time[index] + bars.timeframe.seconds + DAY_SECONDS // 2) % DAY_SECONDS - DAY_SECONDS // 2
        )
        return from_midnight >= (self._rollover_seconds if bars.timeframe.seconds < DAY_SECONDS else 0)

    def _random_accounts(self, count: int, slots: int, rng: np.random.Generator) -> act.OpenTrades:
        size, hold, age, is_open = rng.random((4, slots, count))
        size = (2 * size - 1) * (is_open < 0.5)
        hold_bars = act.holding_time(hold, self.settings.max_hold_bars)
        return act.OpenTrades(size / hold_bars**0.5, np.ceil(age * hold_bars).astype(np.int64), np.abs(size))

    def _payoffs(self, index: Ints, side: Values, actions: Floats, hold_bars: Ints) -> Floats:
        """Results after costs for a size of 1, in deviations over the holding time."""
        bars, deviation = self.history.bars, self.history.deviation[index] * hold_bars**0.5
        stop, target = act.distances(actions[:, act.STOP], actions[:, act.TARGET], deviation)
        profit = score_trades(self.terms, bars, index, side, stop, target, hold_bars).profit
        return np.asarray(profit / (deviation * self.terms.money_per_price(bars.close[index])))

    def _next_returns(self, index: Ints) -> Floats:
        """The clearest view of a drift. Predicting it teaches the encoder faster than trades' results do."""
        bars = self.history.bars
        return np.clip((bars.close[index + 1] - bars.open[index + 1]) / self.history.deviation[index], -4, 4)

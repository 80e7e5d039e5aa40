"""A market as a Gymnasium environment, on the engine, risk guard and simulated broker of `trader replay`."""

from dataclasses import dataclass
from typing import Any, Literal, cast

import gymnasium
import numpy as np
from numpy.typing import NDArray

from trader.agents.ddpg.actions import FULL_SIZE_STOP, distances, holding_time
from trader.agents.ddpg.history import History
from trader.agents.ddpg.state import LAYOUTS, WARM_UP_BARS
from trader.agents.protocol import Agent, Decision, Proposal, Situation
from trader.broker.protocol import Feed
from trader.errors import InputError
from trader.market.bars import BarRow, Bars
from trader.rules.outcomes import score_trades
from trader.rules.reasons import Reason
from trader.rules.values import Side
from trader.trading.config import TradingConfig
from trader.trading.engine import Engine
from trader.trading.exposure import situation_of
from trader.trading.journal import Journal
from trader.trading.lane import Lane
from trader.trading.markets import Market
from trader.trading.replay import REPLAY_MAGIC, play_back

Vector = NDArray[np.float32]

ACCOUNT_NAMES = ("long risk", "short risk", "floating profit")
_BOUND = 4.0


class MarketEnv(gymnasium.Env[Vector, Vector]):
    """One step a bar. An action is a signed size, a holding time, a stop and a target, each from -1 to 1.

    Rewards are in units of the guard's budget for one trade. `equity` pays each bar's change in equity; `trade` pays
    a trade's whole result at the step that opens it, which is easier to learn from but reads later bars.
    """

    def __init__(
        self,
        market: Market,
        config: TradingConfig | None = None,
        *,
        start_time: int = 0,
        episode_bars: int | None = None,
        reward: Literal["equity", "trade"] = "equity",
    ) -> None:
        """An episode runs from `start_time` to the last bar, or for `episode_bars` from a random bar in between."""
        self._market, self._config, self._reward = market, config or TradingConfig(), reward
        self._terms = self._config.terms(market.spec)
        self._first = max(market.bars.count_before(start_time), WARM_UP_BARS)
        available = len(market.bars) - self._first
        self._episode_bars = available if episode_bars is None else episode_bars
        if not 0 < self._episode_bars <= available:
            raise InputError(
                f"An episode of {self._episode_bars:,} bars does not fit the {max(available, 0):,} that follow the "
                f"start and {WARM_UP_BARS} bars of warm-up. Give more bars, or another episode_bars."
            )
        if reward not in ("equity", "trade"):
            raise InputError(f"The reward is 'equity' or 'trade', not {reward!r}.")
        layout = LAYOUTS["compact"]._replace(has_forecast=False)
        self._history = History(layout, market.bars.timeframe, len(market.bars))
        self._history.extend(market.bars)
        self.observation_names = (*layout.names, *ACCOUNT_NAMES)
        self.observation_space = gymnasium.spaces.Box(-_BOUND, _BOUND, (len(self.observation_names),), np.float32)
        self.action_space = gymnasium.spaces.Box(-1.0, 1.0, (4,), np.float32)
        self._journal: Journal | None = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Vector, dict[str, Any]]:
        super().reset(seed=seed)
        self.close()
        bars, symbol = self._market.bars, self._market.spec.name
        first = int(self.np_random.integers(self._first, len(bars) - self._episode_bars + 1))
        self._closed, self._end = first - 1, first + self._episode_bars
        market = self._market._replace(bars=bars[: self._end])
        self._playback = play_back(self._config, [market], bars.time.item(first))
        self._journal, self._relay = Journal(None, durable=False), _Relay(bars.time.item(self._closed))
        self._lane = _WaitingLane(symbol, bars.timeframe, cast(Agent, self._relay))
        self._engine = Engine(
            self._config, self._playback.broker, self._playback, self._journal, [self._lane], REPLAY_MAGIC
        )
        self._lane.last_bar_time = bars.time.item(self._closed - 1)  # So that the bar just closed is offered.
        self._engine.step()
        return self._observe()

    def step(self, action: Vector) -> tuple[Vector, float, bool, bool, dict[str, Any]]:
        if self._journal is None or self._playback.finished:
            raise gymnasium.error.ResetNeeded("No episode is running. Call reset().")
        engine, lane, before = self._engine, self._lane, self._situation
        self._relay.decision, lane.undecided = self._decision(action), lane.waiting
        engine.step()
        reason = lane.last_reason
        trade_profit = self._trade_profit() if self._reward == "trade" and reason is Reason.ORDERED else 0.0

        self._closed += 1
        engine.step(is_last=not self._playback.advance())
        lane.unreviewed.clear()
        observation, info = self._observe()
        profit = trade_profit if self._reward == "trade" else info["equity"] - before.account.equity
        halted = bool(engine.guard.state.halt)
        truncated = self._playback.finished and not halted
        return observation, profit / before.trade_budget, halted, truncated, info | {"reason": str(reason)}

    def close(self) -> None:
        if self._journal:
            self._journal.close()
        self._journal = None

    def _observe(self) -> tuple[Vector, dict[str, Any]]:
        quote = self._playback.broker.quote(self._lane.symbol)
        assert quote is not None
        self._situation = now = situation_of(self._lane, quote, self._engine.book, self._config.risk.per_trade)
        balance, equity = now.account.balance, now.account.equity
        account = np.array([now.long_risk, now.short_risk, equity - balance]) / now.trade_budget / 2
        observation = np.concatenate([self._history.rows[self._closed], account], dtype=np.float32)
        return observation.clip(-_BOUND, _BOUND), {"time": quote.time, "balance": balance, "equity": equity}

    def _decision(self, action: Vector) -> Decision:
        if not np.isfinite(action).all():
            return Decision(reason=Reason.INVALID_ACTION)
        size, *others = np.clip(action, -1, 1).tolist()
        settings = self._config.ddpg
        if abs(size) <= settings.min_size:
            return Decision(signal=size)
        hold, stop, target = ((value + 1) / 2 for value in others)
        hold_bars = round(holding_time(hold, settings.max_hold_bars))
        deviation = self._history.deviation.item(self._closed) * hold_bars**0.5
        loss_per_lot = FULL_SIZE_STOP * deviation * self._terms.money_per_price(self._situation.quote.bid)
        lots = abs(size) * self._situation.trade_budget / loss_per_lot
        side = Side.BUY if size > 0 else Side.SELL
        return Decision([Proposal(side, lots, *distances(stop, target, deviation), hold_bars)], signal=size)

    def _trade_profit(self) -> float:
        """Of the order just placed, at the size that the guard allowed."""
        proposal = self._relay.decision.proposals[0]
        index, hold_bars = np.array([[self._closed], [min(proposal.hold_bars, self._end - self._closed - 2)]])
        stop, target = np.array([[proposal.stop_distance], [proposal.target_distance]])
        outcome = score_trades(self._terms, self._market.bars, index, proposal.side, stop, target, hold_bars)
        return float(outcome.profit[0] * self._engine.book.plans[-1].order.lots)


@dataclass
class _Relay:
    """As much of an agent as the engine needs in order to carry out another learner's decision."""

    reviewed_time: int
    decision: Decision = Decision()  # noqa: RUF009 (a tuple)
    history_bars: int = 1

    def observe(self, bars: Bars) -> None:
        """The environment already holds them all."""

    def decide(self, bar_time: int, situation: Situation) -> Decision:
        return self.decision


class _WaitingLane(Lane):
    """Holds a closed bar back from the engine until its action is known."""

    waiting: BarRow | None = None

    def poll(self, feed: Feed, journal: Journal) -> bool:
        if has_new_bar := super().poll(feed, journal):
            self.waiting, self.undecided = self.undecided, None
        return has_new_bar

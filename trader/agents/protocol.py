"""What the engine needs from an agent, and what training is given to make one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from msgspec import Struct

from trader.agents.model_file import Model
from trader.broker.protocol import Account, Position, Quote
from trader.market.bars import Bars
from trader.rules.limits import RiskSettings
from trader.rules.reasons import Reason
from trader.rules.terms import Terms
from trader.rules.values import Side

FROZEN_HISTORY_BARS = 5000
"""No agent needs more past bars than this, unless it learns."""


class Situation(Struct, frozen=True, gc=False):
    """The account as an agent sees it when a bar has just closed."""

    account: Account
    quote: Quote
    positions: Sequence[Position]
    """Ours, in this agent's symbol."""
    bars_left: Sequence[int]
    """For each of `positions`, the bars until its holding time is up; 0 if it has none."""
    long_risk: float
    """What those long positions would lose from here to their stops, in the account's currency."""
    short_risk: float
    trade_budget: float
    """The most that the guard lets one trade risk, in the account's currency."""


class Proposal(Struct, frozen=True, gc=False):
    """A trade that the agent wants. The guard may shrink or refuse it."""

    side: Side
    lots: float
    stop_distance: float
    """From the entry, as a price."""
    target_distance: float
    hold_bars: int = 0
    """Close at the open after this many bars; 0 leaves it to the stop and target."""


class Decision(Struct, frozen=True, gc=False):
    proposals: Sequence[Proposal] = ()
    reason: Reason = Reason.NO_SIGNAL
    """Why there are no proposals, if there are none."""
    signal: float = 0.0
    """The agent's conviction, from -1 (sell) to 1 (buy)."""


class Health(NamedTuple):
    """How learning is going, over recent bars."""

    critic_loss: float
    predicted_reward: float
    realised_reward: float
    action_spread: float


class Notice(NamedTuple):
    """Something that the user should hear of, such as stopped learning or the end of probation."""

    code: str
    message: str
    is_warning: bool = False


class Review(NamedTuple):
    health: Health | None = None
    notices: Sequence[Notice] = ()


class Agent(Protocol):
    """Trades one symbol.

    Its behaviour depends only on its model and the bars: one loaded from an older checkpoint, and then shown the bars
    since, goes on exactly as if it had never stopped.
    """

    @property
    def history_bars(self) -> int:
        """How many past bars it can use, for indicators and learning."""

    @property
    def reviewed_time(self) -> int:
        """The opening time of the last bar that it trained on or reviewed."""

    def observe(self, bars: Bars) -> None:
        """Take in bars, ignoring any that are not later than those already known.

        A replay passes all its bars at once, so that indicators are computed in one pass. The methods below
        therefore name the newest bar that they may use.
        """

    def decide(self, bar_time: int, situation: Situation) -> Decision:
        """Choose trades now that the bar which opened at `bar_time` has closed. Changes nothing that is saved."""

    def review(self, bar_time: int, situation: Situation | None, learn: bool) -> Review:
        """Weigh the evidence up to that bar and, if `learn`, improve. Called once a bar, after the orders are out.

        `situation` is the one that `decide` was given, or None for a bar that was missed.
        """

    def standing(self) -> str:
        """One sentence on what the evidence says, and so what size it trades."""

    def sync_targets(self) -> None:
        """Soft-update the target networks, as is done once at shutdown."""

    def model(self) -> Model:
        """Everything needed to carry on from here."""


Progress = Callable[[int, int, str], None]
"""Told the work done, the total, and a few words on how it is going."""


def no_progress(done: int, total: int, note: str) -> None:
    """The `Progress` of a caller who is not watching."""


@dataclass(frozen=True)
class TrainingJob:
    preset: str
    bars: Bars
    terms: Terms
    risk: RiskSettings = field(default_factory=RiskSettings)
    start_time: int = 0
    """Earlier bars serve only as warm-up."""
    seed: int = 0
    keep: Literal["best", "last"] = "best"
    progress: Progress = no_progress
    resume_path: Path | None = None
    """Where unfinished training is saved from time to time, and picked up if the job is the same."""

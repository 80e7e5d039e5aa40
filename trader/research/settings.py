"""The settings of `trader evaluate` and `trader search`."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from trader.settings import Settings, any_case

Mode = Literal["learning", "frozen"]


class EvaluateSettings(Settings):
    """The walk-forward test. `trader search` judges its winner by the same rules."""

    folds: int = Field(4, ge=1, le=100)
    """Stretches to test, each by models trained on the bars before it."""
    seeds: int = Field(3, ge=1, le=100)
    """Models trained for each stretch, from `seed` upward."""
    first_share: float = Field(0.4, ge=0.1, le=0.9)
    """The earliest share of the bars, which is only ever trained on."""
    gap_bars: PositiveInt | None = None
    """Bars left out between training and testing, if not the longest that a trade can last."""
    judge: Annotated[Mode, any_case] = "learning"
    """What the verdict is about: learning, as `trader run` does, or frozen, as `trader run --no-learn` does."""
    attempts: int = Field(1, ge=1, le=10**9)
    """How many settings, symbols or timeframes you have tried, this one included. More need a better result."""
    worthwhile_sharpe: PositiveFloat = 1.0
    """The least annual Sharpe ratio worth trading. The verdict is `no edge` once it is ruled out."""
    workers: NonNegativeInt = 0
    """Jobs to run at once on this machine; 0 is one for each core, or two on a GPU."""
    cluster: str | None = None
    """A Dask scheduler to run the jobs on, such as "tcp://scheduler:8786"."""


class Range(Settings):
    """Whole numbers if the setting takes only those."""

    low: float
    high: float
    log: bool = False

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be below high, and above 0 on a log scale")
        return self


Choices = Annotated[tuple[bool | int | float | str, ...], Field(min_length=1)]


class SearchSettings(Settings):
    """The search for settings."""

    trials: int = Field(24, ge=1, le=10_000)
    """Sets of settings to try. The first is the config as it stands."""
    folds: int = Field(3, ge=1, le=100)
    """Stretches that each trial is tested on."""
    seeds: int = Field(1, ge=1, le=100)
    """Models that each trial trains for each stretch."""
    final_share: float = Field(0.25, ge=0.05, le=0.5)
    """The latest share of the bars, which no trial sees and on which the winner is judged."""
    space: dict[str, Range | Choices] = Field(default_factory=dict)
    """What to vary, if not the preset's usual, as in { "ddpg.sparsity" = { low = 0.3, high = 3, log = true } }."""

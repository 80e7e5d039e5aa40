"""The settings of the `cem` preset."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field, PositiveFloat

from trader.settings import Settings, any_case


class CemSettings(Settings):
    """The `cem` preset, which predicts fractals. A trained model keeps its own settings from `features` on."""

    RUN_TIME: ClassVar[frozenset[str]] = frozenset(
        {"probation", "lots", "stop_atr", "target_atr", "hold_bars", "refresh_bars"}
    )
    """The fields that a config may change on a trained model."""

    probation: bool = True
    """Never trade on a real account: predicting fractals is no evidence of an edge."""
    lots: PositiveFloat | None = None
    """The size of each trade, which the risk guard may shrink. If not set, the minimum lot."""
    stop_atr: PositiveFloat = 1.5
    """The distance to the stop, in ATRs."""
    target_atr: PositiveFloat = 1.5
    """The distance to the target, in ATRs."""
    hold_bars: int = Field(4, ge=0, le=10_000)
    """Close after this many bars; 0 leaves it to the stop and target."""
    refresh_bars: int = Field(24, ge=1, le=100_000)
    """When learning online, refresh the table after this many bars."""

    features: Annotated[Literal["candles", "article"], any_case] = "candles"
    """What is known of each bar: its candle beside the one before, or the article's candle and five indicators."""
    state_bars: int = Field(1, ge=1, le=50)
    """Bars in a state; 20 in the article."""
    clusters: int = Field(500, ge=2, le=4096)
    """Market states; fewer on a short history, to leave 20 bars to each."""
    passes: int = Field(100, ge=4, le=2000)
    """Passes over the history in each iteration."""
    percentile: float = Field(70.0, gt=0, lt=100)
    """Passes from this percentile of reward up are the elite."""
    iterations: int = Field(200, ge=1, le=10_000)
    """Times that the policy moves toward the elite."""
    update_weight: float = Field(0.3, gt=0, le=1)
    """How far it moves each time."""

"""What a simulated terminal is started with."""

from pathlib import Path

from pydantic import Field, NonNegativeFloat

from trader.market.bar_file import DataSettings
from trader.market.clock import USUAL_ZONE, Zone
from trader.rules.terms import AccountSettings, CostSettings
from trader.settings import Settings

LOGIN, SERVER = 1001, "Simulated-Demo"
HISTORY_SHARE = 0.7


class Setup(Settings):
    files: dict[str, Path]
    """Each symbol's bars."""
    start_time: int | None = None
    """Earlier bars are history; by default, `HISTORY_SHARE` of them."""
    bar_seconds: NonNegativeFloat = 0.0
    """The real time that each bar takes; at 0 the clock moves only when it is told to."""
    zone: Zone = USUAL_ZONE
    """The server's clock."""
    account: AccountSettings = Field(default_factory=AccountSettings)
    costs: CostSettings = Field(default_factory=CostSettings)
    data: DataSettings = Field(default_factory=DataSettings)

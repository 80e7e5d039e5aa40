"""What a journal is a record of."""

from typing import Any, Literal, Self

from trader.agents.model_file import ModelInfo
from trader.market.bars import Timeframe
from trader.market.symbols import SymbolSpec
from trader.rules.terms import Terms
from trader.settings import Settings
from trader.trading.config import TradingConfig

Mode = Literal["replay", "paper", "live"]


class SymbolInfo(Settings):
    spec: SymbolSpec
    timeframe: Timeframe
    preset: str
    trained_from: int
    trained_to: int
    """Of the model that the run began with."""

    @classmethod
    def of(cls, model: ModelInfo, terms: Terms) -> Self:
        fields = model.model_dump(include={"timeframe", "preset", "trained_from", "trained_to"})
        return cls(spec=terms.spec, **fields)


class RunInfo(Settings):
    mode: Mode
    account: str
    """`login@server` of the terminal; `file` where bars come from one."""
    magic: int
    currency: str
    learn: bool
    generated: bool = False
    """Whether the market is made up."""
    symbols: dict[str, SymbolInfo]
    settings: dict[str, Any]
    """What the config set, for `TradingConfig`. It holds nothing about the bridge."""

    def is_in_sample(self, first_time: int, last_time: int) -> bool:
        """Whether a model had trained on any bar of that stretch."""
        return any(first_time <= each.trained_to and each.trained_from <= last_time for each in self.symbols.values())


def recorded_settings(config: TradingConfig) -> dict[str, Any]:
    sections = TradingConfig.model_fields.keys() - {"terminal"}
    return config.model_dump(mode="json", include=sections, exclude_unset=True) | {
        "terminal": {"zone": config.terminal.zone}
    }

"""The settings that decide what is traded and how: all that training, replay and evaluation need."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field

from trader.agents.article.settings import ArticleSettings
from trader.agents.cem.settings import CemSettings
from trader.agents.ddpg.settings import DdpgSettings
from trader.agents.presets import Preset
from trader.broker.settings import TerminalSettings
from trader.compute.device_settings import DeviceSettings
from trader.market.bar_file import DataSettings
from trader.market.bars import Timeframe
from trader.market.clock import ServerClock
from trader.market.symbols import SymbolSpec
from trader.rules.limits import RiskSettings
from trader.rules.terms import AccountSettings, CostSettings, Terms
from trader.settings import Settings, any_case

_one_or_many = BeforeValidator(lambda value: value.replace(",", " ").split() if isinstance(value, str) else value)


class TradingConfig(Settings):
    symbols: Annotated[tuple[str, ...], _one_or_many, Field(min_length=1, max_length=100)] = ("EURUSD",)
    """What the daemon trades, named exactly as in the terminal."""
    timeframe: Timeframe = Timeframe.H1
    """The bars that the daemon trades, unless it is given a model or a file."""
    preset: Annotated[Preset, any_case] = "default"
    """The agent to train: default, wide, article or cem."""
    seed: Annotated[int, Field(ge=0)] = 0
    """The same seed, data and device give the same model."""

    terminal: TerminalSettings = Field(default_factory=TerminalSettings)
    risk: RiskSettings = Field(default_factory=RiskSettings)
    account: AccountSettings = Field(default_factory=AccountSettings)
    costs: CostSettings = Field(default_factory=CostSettings)
    data: DataSettings = Field(default_factory=DataSettings)
    device: DeviceSettings = Field(default_factory=DeviceSettings)
    ddpg: DdpgSettings = Field(default_factory=DdpgSettings)
    article: ArticleSettings = Field(default_factory=ArticleSettings)
    cem: CemSettings = Field(default_factory=CemSettings)

    def terminal_clock(self) -> ServerClock:
        return ServerClock(self.terminal.zone)

    def terms(self, spec: SymbolSpec) -> Terms:
        """A symbol's terms on the simulated account."""
        return Terms(spec, self.account, self.costs)

    def changed(self, **changes: Any) -> Self:
        """A validated copy, as in `changed(seed=1, ddpg={"tau": 0.01})`. A section keeps its other settings."""
        return self.model_validate(self.fields_with(changes))

    def fields_with(self, changes: dict[str, Any]) -> dict[str, Any]:
        fields = self.model_dump(exclude_unset=True)
        for key, value in changes.items():
            fields[key] = fields.get(key, {}) | value if isinstance(value, dict) else value
        return fields

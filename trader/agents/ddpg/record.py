"""What the agent keeps beside its weights, and the model file that holds both."""

from typing import Any, Self

from pydantic import ValidationError

from trader.agents.ddpg.evidence import EARNING_T, Evidence
from trader.agents.ddpg.forecast import Forecast
from trader.agents.model_file import Model
from trader.errors import InputError
from trader.settings import Settings


class Record(Settings):
    trained_bars: int
    """How many bars the first training had."""
    reviewed_time: int
    weighed_time: int
    """The last bar whose shadow trade is in the evidence. Learning stays behind it, so evidence is out of sample."""
    evidence: Evidence = Evidence()
    forecast: Forecast = ()
    changed_time: int = 0
    """When the market last changed, if it has. Earlier bars are no longer learned from."""
    output_fault: str = ""

    @classmethod
    def of(cls, model: Model) -> Self:
        try:
            return cls(**model.info.state)
        except ValidationError as error:
            raise InputError(f"The {model.info.symbol} model's state is not valid. Train it again.\n{error}") from error

    def changed(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def standing(self, probation: bool) -> str:
        evidence = self.evidence.describe()
        if not probation:
            return f"Probation is off, so it trades at full size whatever the evidence ({evidence})."
        if self.evidence.size:
            return f"It has earned {self.evidence.size:.0%} of full size: {evidence}."
        return (
            f"On probation, with no evidence of an edge ({evidence}; size starts at t = {EARNING_T}): "
            "it trades the minimum lot about twice a day (less on slow bars), and not at all on a real account."
        )

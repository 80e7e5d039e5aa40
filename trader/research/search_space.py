"""The settings that a search varies, named as in `ddpg.sparsity`."""

from collections.abc import Mapping
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from pydantic import ValidationError

from trader.errors import InputError
from trader.research.settings import Choices, Range
from trader.trading.config import TradingConfig

_DDPG = {
    "ddpg.learning_rate": Range(low=3e-4, high=5e-3, log=True),
    "ddpg.max_hold_bars": Range(low=4, high=48, log=True),
    "ddpg.risk_aversion": Range(low=0.04, high=0.4, log=True),
    "ddpg.min_size": Range(low=0.02, high=0.4),
}
USUAL_SPACES: dict[str, dict[str, Range]] = {
    "default": _DDPG | {"ddpg.drift_discount": Range(low=0.7, high=1)},
    "wide": _DDPG,
    "article": {"article.learning_rate": Range(low=3e-5, high=1e-3, log=True), "article.tau": Range(low=0.1, high=1)},
    "cem": {
        "cem.clusters": Range(low=20, high=1000, log=True),
        "cem.state_bars": Range(low=1, high=8),
        "cem.hold_bars": Range(low=1, high=24, log=True),
        "cem.stop_atr": Range(low=0.5, high=4, log=True),
        "cem.target_atr": Range(low=0.5, high=4, log=True),
    },
}


def with_values[C: TradingConfig](config: C, values: Mapping[str, Any]) -> C:
    sections: dict[str, dict[str, Any]] = {}
    for key, value in values.items():
        section, _, name = key.partition(".")
        sections.setdefault(section, {})[name] = value
    try:
        return config.changed(**sections)
    except ValidationError as error:
        raise InputError(f"The search cannot try {values}: {error.errors()[0]['msg']}. Mend [search] space.") from error


def distributions(config: TradingConfig, space: Mapping[str, Range | Choices]) -> dict[str, BaseDistribution]:
    """Optuna's form of `space`, or of the preset's usual one, once each end and choice has proved valid."""
    return {key: _distribution(config, key, values) for key, values in (space or USUAL_SPACES[config.preset]).items()}


def _distribution(config: TradingConfig, key: str, values: Range | Choices) -> BaseDistribution:
    section, _, name = key.partition(".")
    # Varying the costs or the account would only find the kindest simulation.
    agent = config.preset if config.preset in ("article", "cem") else "ddpg"
    if section not in (agent, "risk") or name not in type(getattr(config, section)).model_fields:
        raise InputError(
            f'[search] space cannot vary `{key}`. Name a setting in quotes, as "{agent}.NAME" or "risk.NAME".'
        )
    tried = (values.low, values.high) if isinstance(values, Range) else values
    valid = [getattr(getattr(with_values(config, {key: value}), section), name) for value in tried]
    if not isinstance(values, Range):
        return CategoricalDistribution(values)
    kind = IntDistribution if isinstance(valid[0], int) else FloatDistribution
    return kind(valid[0], valid[1], log=values.log)

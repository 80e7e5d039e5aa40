"""The agents that can be trained. Each is imported when it is used, since that starts OpenCL."""

from typing import TYPE_CHECKING, Literal

from pydantic import ValidationError

from trader.errors import InputError
from trader.settings import Settings

if TYPE_CHECKING:
    from trader.agents.model_file import Model

Preset = Literal["default", "wide", "article", "cem"]


def run_time_settings[S: Settings](model: Model, configured: S, changeable: frozenset[str]) -> S:
    """A model's own settings, with those of the `changeable` ones that the config sets."""
    changes = configured.model_dump(include=configured.model_fields_set & changeable)
    try:
        return configured.model_validate(model.info.settings | changes)
    except ValidationError as error:
        raise InputError(f"The {model.info.symbol} model's settings are not valid: {error}") from error

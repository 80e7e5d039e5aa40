"""The base of every settings class."""

from pydantic import BaseModel, BeforeValidator, ConfigDict


class Settings(BaseModel):
    """Frozen and strict about keys. A field's docstring becomes its comment in `trader init`'s config."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        str_strip_whitespace=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )


any_case = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
"""Annotates a `Literal` of lower-case words, so that users may type them in any case."""

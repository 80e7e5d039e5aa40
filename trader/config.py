"""`config.toml`: reading it, and writing a commented one."""

import difflib
import inspect
import textwrap
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import charset_normalizer
import tomli_w
from pydantic import Field, ValidationError
from pydantic_core import ErrorDetails, to_jsonable_python

from trader.errors import InputError
from trader.research.settings import EvaluateSettings, SearchSettings
from trader.service.settings import ServiceConfig
from trader.settings import Settings

MOST_CONFIG_BYTES = 1_000_000


class Config(ServiceConfig):
    format: Literal[1] = 1
    """The version of this file's format."""
    evaluate: EvaluateSettings = Field(default_factory=EvaluateSettings)
    search: SearchSettings = Field(default_factory=SearchSettings)


def read_config(path: Path) -> Config:
    if not path.is_file():
        raise InputError(f"There is no config at {path}. Write one with `trader init {path}`.")
    if path.stat().st_size > MOST_CONFIG_BYTES:
        raise InputError(f"{path} is over {MOST_CONFIG_BYTES:,} bytes, too large for a config. Check --config.")
    try:
        text = str(charset_normalizer.from_path(path).best())
        fields = _lower_case_keys(tomllib.loads("\n".join(text.splitlines())))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f'{path} is not valid TOML: {error}. Write key = value lines, with text in "quotes", '
            "a point for decimals, true or false in lower case, and Windows paths in 'single quotes'."
        ) from error
    return validated(fields, str(path))


def validated(fields: dict[str, Any], source: str) -> Config:
    """A config from `fields`, or an error that names each key at fault in `source`."""
    try:
        return Config.model_validate(fields)
    except ValidationError as error:
        raise InputError("\n".join(f"{source}: {_explain(fault)}" for fault in error.errors())) from error


def commented_config() -> str:
    """Every setting at its default, commented out, under a line on what it does."""
    lines = ["# Settings for trader. To change one, remove the # before it.", "", "format = 1"]
    lines += _commented_fields(Config, skip={"format", *_sections()})
    for name, section in _sections().items():
        lines += ["", "", f"[{name}]", *_comment(inspect.getdoc(section)), *_commented_fields(section, skip=set())]
    return "\n".join(lines) + "\n"


def _sections() -> dict[str, type[Settings]]:
    kinds = {name: field.annotation for name, field in Config.model_fields.items()}
    return {name: kind for name, kind in kinds.items() if isinstance(kind, type) and issubclass(kind, Settings)}


def _commented_fields(settings: type[Settings], skip: set[str]) -> Iterator[str]:
    for name, field in settings.model_fields.items():
        if name not in skip:
            default = to_jsonable_python(field.get_default(call_default_factory=True))
            value = "(not set)" if default is None else tomli_w.dumps({"x": [default]}, indent=0)[5:-3].rstrip(",")
            yield from (
                "",
                *_comment(field.description),
                f"# {name} = {''.join(value.splitlines()).replace(',]', ']')}",
            )


def _comment(text: str | None) -> list[str]:
    return textwrap.wrap(text or "", 110, initial_indent="## ", subsequent_indent="## ")


def _lower_case_keys(table: dict[str, Any]) -> dict[str, Any]:
    lowered: dict[str, Any] = {}
    for key, value in table.items():
        name = key.strip().lower().replace("-", "_")
        if name in lowered:
            raise InputError(f"The config sets `{name}` twice, in different spellings. Remove one.")
        lowered[name] = _lower_case_keys(value) if isinstance(value, dict) else value
    return lowered


def _explain(fault: ErrorDetails) -> str:
    key = ".".join(part for part in fault["loc"] if isinstance(part, str))
    if fault["type"] != "extra_forbidden":
        # Only numbers are repeated back: text in the wrong place might be a secret.
        given = f" = {fault['input']}" if isinstance(fault["input"], int | float) else ""
        return f"`{key}{given}` is not valid: {fault['msg'].removeprefix('Value error, ')}."
    known = [*Config.model_fields, *(f"{name}.{f}" for name, kind in _sections().items() for f in kind.model_fields)]
    misplaced = [name for name in known if name.rpartition(".")[2] == key.rpartition(".")[2]]
    similar = misplaced or difflib.get_close_matches(key, known, n=1)
    remedy = f"Did you mean `{similar[0]}`?" if similar else "`trader init` writes a file with all of them."
    return f"`{key}` is not a setting. {remedy}"

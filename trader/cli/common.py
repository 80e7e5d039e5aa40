"""Options and output that commands share."""

import functools
import inspect
import json
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from trader.errors import InputError

if TYPE_CHECKING:
    from trader.agents.protocol import Progress
    from trader.config import Config
    from trader.market.bars import Timeframe
    from trader.trading.markets import Market

DEFAULT_CONFIG = Path("config.toml")
DEFAULT_STATE_DIR = Path("state")
STATE_DIR_VARIABLE = "TRADER_STATE_DIR"

ConfigOption = Annotated[
    Path | None, typer.Option("--config", envvar="TRADER_CONFIG", help="Settings; else ./config.toml, if it is there.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
StateDirOption = Annotated[Path, typer.Option("--state-dir", envvar=STATE_DIR_VARIABLE, help="The daemon's folder.")]
BarFileArgument = Annotated[Path, typer.Argument(metavar="FILE", help="A bar file.")]
SymbolOption = Annotated[str | None, typer.Option("--symbol", help="Else the file's name, as in EURUSD_H1.csv.")]
PresetOption = Annotated[str | None, typer.Option("--preset", help="default, wide, article or cem.")]
SeedOption = Annotated[int | None, typer.Option("--seed", help="The same seed gives the same result.")]
FromOption = Annotated[str | None, typer.Option("--from", metavar="DATE", help="Earlier bars serve as warm-up.")]
ToOption = Annotated[str | None, typer.Option("--to", metavar="DATE", help="The end, which is excluded.")]

READING_OPTIONS = {
    "date_order": "How to read 01/02/2024: dmy, mdy or ymd.",
    "decimal": "How to read 1,234: point or comma marks the decimals.",
    "duplicates": "Keep the first or the last of rows that conflict.",
    "timeframe": "Join the bars into this timeframe, such as H1.",
    "zone": "The time zone of the file's times, such as UTC.",
}
Reading = dict[str, str | None]


def reads_bars(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options that settle how a file is read. They arrive in `data`, for `load_config`."""

    @functools.wraps(command)
    def with_options(**arguments: Any) -> None:
        data = {name: arguments.pop(name) for name in READING_OPTIONS}
        command(**arguments, data=data)

    parameters = [each for each in inspect.signature(command).parameters.values() if each.name != "data"]
    for name, text in READING_OPTIONS.items():
        option = Annotated[str | None, typer.Option(help=text, rich_help_panel="Reading the file")]
        parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=option))
    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_options


def load_config(path: Path | None, **options: Any) -> Config:
    """The config, with command-line `options` on top: `seed=3`, or a section such as `data={"zone": "UTC"}`.

    An option that is None was not given.
    """
    from trader.config import Config, read_config, validated

    config = read_config(path or DEFAULT_CONFIG) if path or DEFAULT_CONFIG.exists() else Config()
    return validated(config.fields_with(_given(options)), "The command line")


def parse_time(text: str | None) -> int | None:
    """A date such as 2024, 2024-01, 2024-01-31, 2024.01.31 or 2024-01-31T12:00, as a server time."""
    if text is None:
        return None
    written = text.strip().replace(".", "-").replace("/", "-")
    try:
        moment = datetime.fromisoformat(written + {4: "-01-01", 7: "-01"}.get(len(written), ""))
    except ValueError as error:
        raise InputError(f"{text!r} is not a date. Write it as 2024-01-31 or 2024-01-31T12:00.") from error
    if moment.tzinfo:
        raise InputError(f"{text!r} names a zone, but dates are on the server's clock. Leave the zone out.")
    return int(moment.replace(tzinfo=UTC).timestamp())


def load_market(
    config: Config, file: Path, symbol: str | None, to: str | None = None, timeframe: Timeframe | None = None
) -> Market:
    """A bar file up to `to`, with its symbol's specification."""
    from trader.trading.markets import read_market

    return read_market(config, file, symbol, parse_time(to), timeframe)


@contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    """A bar with the time left on a terminal, and a line at each tenth elsewhere; on standard error."""
    from rich import progress
    from rich.console import Console

    console, tenths = Console(stderr=True), 0
    first: tuple[float, int] | None = None
    note_column = progress.TextColumn("{task.description}", markup=False)
    columns = title, progress.BarColumn(), progress.TaskProgressColumn(), note_column
    with progress.Progress(*columns, console=console, disable=not console.is_terminal) as display:
        task = display.add_task("", total=None)

        def update(done: int, total: int, note: str) -> None:
            nonlocal tenths, first
            # By the pace since the first report. Rich's own estimate is misled by jobs that finish together.
            first = started, done_before = first or (time.monotonic(), done)
            seconds_left = done > done_before and (time.monotonic() - started) * (total - done) / (done - done_before)
            note = f"{seconds_left:,.0f} s left  {note}" if seconds_left >= 1 else note
            display.update(task, completed=done, total=total, description=note)
            if not console.is_terminal and 10 * done // max(total, 1) > tenths:
                tenths = 10 * done // max(total, 1)
                typer.echo(f"{title} {10 * tenths}%  {note}", err=True)

        yield update


def print_json(value: object) -> None:
    typer.echo(json.dumps(value, indent=2, allow_nan=False))


def print_table(rows: Iterable[Sequence[object]], headers: Sequence[str] = ()) -> None:
    """Aligned columns of plain text. With headers, all but the first are aligned right."""
    from rich.console import Console
    from rich.table import Column, Table

    columns = [Column(header, justify="right" if index else "left") for index, header in enumerate(headers)]
    table = Table(*(columns or [Column(style="dim", no_wrap=True)]), box=None, show_header=bool(headers))
    for row in rows:
        table.add_row(*map(str, row))
    Console(markup=False, emoji=False, highlight=False).print(table)


def warn(message: str) -> None:
    typer.secho(f"Warning: {message}", fg="yellow", err=True)


def suggest(*words: object, **options: object) -> None:
    """Show the next command to run, with those of the `options` that were given."""
    import shlex

    words += tuple(word for name, value in _given(options).items() for word in (f"--{name.replace('_', '-')}", value))
    typer.echo("\nNext: " + typer.style(shlex.join(["trader", *map(str, words)]), bold=True))


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _given(value) if isinstance(value, dict) else value for key, value in options.items() if value is not None
    }

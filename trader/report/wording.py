"""How figures are written, on the page and in the terminal alike."""

from datetime import UTC, datetime

NO_VALUE = "–"


def number(value: float | None, digits: int = 2, *, signed: bool = False) -> str:
    if value is None:
        return NO_VALUE
    return f"{value:{'+' if signed and round(value, digits) else ''}z,.{digits}f}"


def signed(value: float | None, digits: int = 2) -> str:
    return number(value, digits, signed=True)


def percent(share: float | None, digits: int = 1, *, signed: bool = False) -> str:
    return NO_VALUE if share is None else number(100 * share, digits, signed=signed) + "%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def day(time: int) -> str:
    moment = datetime.fromtimestamp(time, UTC)
    return f"{moment.day} {moment:%b %Y}"


def minute(time: int) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return NO_VALUE
    for unit, length, least in (("days", 86_400, 2), ("h", 3600, 1.5), ("min", 60, 1.5)):
        if seconds >= least * length:
            return f"{round(seconds / length, 0 if unit == 'min' else 1):g} {unit}"
    return f"{max(seconds, 0):.0f} s"


def words(code: str) -> str:
    """A stored code such as `daily_loss`, as prose."""
    return code.replace("_", " ")


def tone(value: float | None) -> str:
    """The style of a gain or a loss."""
    return "" if not value else "gain" if value > 0 else "loss"

"""What bar files call their columns, and where they put them when they have no header."""

import re
import unicodedata
from collections.abc import Sequence

from trader.errors import InputError

PRICES = ("open", "high", "low", "close")
TEXT_ROLES = ("date", "clock", "symbol")

Columns = dict[str, int]
"""The position of each role's column. A `date` may hold the time of day too."""

# For each role, its names in order of preference, as `plain_name` writes them.
_NAMES = {
    "date": "datetime opentime gmttime utctime timeutc datetimeutc dateutc timestamputc localtime servertime date "
    "dtyyyymmdd fecha datum data дата timestamp unix epoch",
    "clock": "time hora zeit uhrzeit heure ora время",
    "open": "bidopen openbid bido open openprice o apertura abertura eroffnung eroffn ouverture ouv откр открытие",
    "high": "bidhigh highbid bidh high highprice h max maximo maxima massimo hoch haut plushaut макс максимум",
    "low": "bidlow lowbid bidl low lowprice l min minimo minima tief bas plusbas мин минимум",
    "close": "bidclose closebid bidc close closeprice closelast c last price cierre ultimo fechamento chiusura "
    "schluss zuletzt cloture dernier закрытие цена",
    "ask_close": "askclose closeask askc",
    "volume": "tickvolume tickvol tickqty ticks volume vol v volumen realvolume объем",
    "spread": "spread spreadpoints спред",
    "symbol": "symbol ticker instrument pair",
}
_ROLES = {name: (role, rank) for role, names in _NAMES.items() for rank, name in enumerate(names.split())}
_UTC_NAME = re.compile(r"\b(utc|gmt)\b(?!\s*[+-])", re.IGNORECASE)
_REMARK = re.compile(r"(?<=\w)\s*[(\[].*[)\]]")

_DATE = re.compile(r"\d{1,4}[./-]\d\d?[./-]\d|\d{8}|\d{5}([.,]\d+)?$|\d\d?[ -][A-Za-z]{3}|[A-Za-z]{3,9} \d\d?,? \d{4}")
_CLOCK = re.compile(r"\d\d?:\d\d")
_NUMBER = re.compile(r"[\d.,' \xa0\u202f]*\d([eE][+-]?\d+)?")


def plain_name(name: str) -> str:
    """`<TickVol>` as `tickvol`, `Último (USD)` as `ultimo`."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", _REMARK.sub("", name[:100])))).lower()


def role_of(name: str) -> str | None:
    return _ROLES.get(plain_name(name), (None,))[0]


def names_utc(name: str) -> bool:
    """Whether a column's name says that its times are UTC, as `Gmt time` does."""
    return bool(_UTC_NAME.search(name.replace("_", " ")))


def is_date(cell: str) -> bool:
    return bool(_DATE.match(cell))


def is_clock(cell: str) -> bool:
    return bool(_CLOCK.match(cell))


def named_columns(header: Sequence[str]) -> Columns:
    """Find each role by its name. The first column holds the times if no name says otherwise."""
    names = [plain_name(name) for name in header]
    columns: Columns = {}
    for (role, _), position in sorted((_ROLES[name], at) for at, name in enumerate(names) if name in _ROLES):
        columns.setdefault(role, position)
    for role in PRICES:
        if role not in columns:
            raise InputError(
                f"the header ({', '.join(header)[:200]}) has no {role} column. "
                "Bars need a time and open, high, low and close prices; ticks cannot be read."
            )
        # One-letter names are also given to indicators, which come later.
        if len(name := names[columns[role]]) > 1 and names.count(name) > 1:
            raise InputError(f"several columns are called {header[columns[role]]!r}. Keep only one symbol's.")
    if "date" not in columns:
        columns["date"] = columns.pop("clock", 0)
    if list(columns.values()).count(columns["date"]) > 1:
        raise InputError(f"the header ({', '.join(header)[:200]}) has no time column. Name it 'time'.")
    return columns


def unnamed_columns(cells: Sequence[str]) -> Columns | None:
    """The roles in a bar without a header: [symbol,] date, [time,] open, high, low, close, [volume ...]."""
    columns = {"date": 0} if cells and is_date(cells[0]) else {"symbol": 0, "date": 1}
    first = columns["date"] + 1
    if len(cells) < first + 4 or not is_date(date := cells[first - 1]):
        return None
    if is_clock(cells[first]) or (re.fullmatch(r"\d{8}", date) and re.fullmatch(r"\d{4}00", cells[first])):
        columns["clock"] = first
        first += 1
    numbers = cells[first:]
    if len(numbers) < 4 or not any(_NUMBER.fullmatch(cell) for cell in numbers[:4]):
        return None
    roles = [*PRICES, "volume"]
    if len(numbers) == 7 and ("clock" in columns or date[4] == "."):  # The terminal's export
        roles += ["real_volume", "spread"]
    elif len(numbers) == 7 and date.isdigit():  # copy_rates
        roles += ["spread"]
    return columns | {role: first + at for at, role in enumerate(roles[: len(numbers)]) if role != "real_volume"}
